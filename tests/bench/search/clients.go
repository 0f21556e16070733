package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cudagen/cudagen/core/half"
)

// randomQueries returns whole requests, so that the clients take little of the processors that they share with the servers.
func randomQueries(n int) [][]byte {
	random, requests := rand.New(rand.NewPCG(1, 2)), make([][]byte, n)
	for i := range requests {
		requests[i] = fmt.Appendf(nil, "POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", 2*dim)
		for range dim {
			requests[i] = binary.LittleEndian.AppendUint16(requests[i], uint16(half.ToFloat16(random.NormFloat64()/math.Sqrt(dim))))
		}
	}
	return requests
}

// asker sends a request, and returns the body of the answer.
type asker func(request []byte) ([]byte, error)

// withClients runs every client at once, each on a connection of its own.
func (s *server) withClients(client func(number int, ask asker) error) error {
	errs := make([]error, *clients)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = s.connect(func(ask asker) error { return client(i, ask) }) })
	}
	running.Wait()
	if err := cmp.Or(errs...); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s *server) connect(use func(asker) error) error {
	conn, err := net.Dial("tcp", s.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(*turn + time.Minute)); err != nil {
		return err
	}
	replies := bufio.NewReader(conn)
	return use(func(request []byte) ([]byte, error) {
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s: %s", response.Status, body)
		}
		return body, err
	})
}

// measure gives the server a turn, in which each client asks again as soon as it has an answer.
func (s *server) measure(queries [][]byte) error {
	latencies, start := make([][]float64, *clients), time.Now()
	err := s.withClients(func(number int, ask asker) error {
		for i := number; i == number || time.Since(start) < *turn; i += *clients {
			asked := time.Now()
			if _, err := ask(queries[i%len(queries)]); err != nil {
				return err
			}
			latencies[number] = append(latencies[number], 1000*time.Since(asked).Seconds())
		}
		return nil
	})
	elapsed, all := time.Since(start), slices.Concat(latencies...)
	s.rates, s.latencies = append(s.rates, float64(len(all))/elapsed.Seconds()), append(s.latencies, all...)
	return err
}

type match struct {
	Row   int
	Score float64
}

func (s *server) answers(queries [][]byte) ([][]match, error) {
	answers := make([][]match, len(queries))
	return answers, s.withClients(func(number int, ask asker) error {
		for i := number; i < len(queries); i += *clients {
			body, err := ask(queries[i])
			if err := cmp.Or(err, json.Unmarshal(body, &answers[i])); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareAnswers also warms both servers up.
func compareAnswers(a, b *server, queries [][]byte) error {
	ours, errA := a.answers(queries)
	theirs, errB := b.answers(queries)
	if err := cmp.Or(errA, errB); err != nil {
		return err
	}
	identical := 0
	for i := range queries {
		if !equivalent(ours[i], theirs[i]) {
			return fmt.Errorf("query %d: %s answers %v, and %s %v", i, a.name, ours[i], b.name, theirs[i])
		}
		if slices.EqualFunc(ours[i], theirs[i], func(x, y match) bool { return x.Row == y.Row }) {
			identical++
		}
	}
	fmt.Printf("%d answers have the same rows in the same order, and %d differ where scores tie within %g\n", identical, len(queries)-identical, tie)
	return nil
}

// tie is the rounding of a score, which depends on the order of the sum, and so on the size of the batch that the query was in.
const tie = 1e-6

// equivalent lets matches whose scores tie change places, also with one that has just missed the list.
func equivalent(a, b []match) bool {
	ties := func(x, y match) bool { return math.Abs(x.Score-y.Score) <= tie }
	if len(a) != k || !slices.EqualFunc(a, b, ties) {
		return false
	}
	return !slices.ContainsFunc(a, func(x match) bool {
		return !ties(x, b[k-1]) && !slices.ContainsFunc(b, func(y match) bool { return x.Row == y.Row && ties(x, y) })
	})
}
