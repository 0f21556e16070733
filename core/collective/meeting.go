package collective

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"
)

// meeting is where the ranks wait for each other before any of them calls NCCL, which cannot give up a join without leaving
// sockets open, and does not say who is missing. Each rank sends an arrival, and gets an answer once all have, or one has left.
type meeting struct {
	listener net.Listener
	key      string
	failed   func() // is called if it ends without a group

	mu     sync.Mutex // guards the rest
	guests map[int]guest
	size   int
	over   bool
	relay  *relay // of a group that has formed, and spans machines
}

type guest struct {
	arrival
	conn net.Conn
}

const (
	// meetingFormat also stands for the summaries, and for the use of the communicators.
	meetingFormat = 1
	// helloTime and helloBytes bound what a connection that is not a rank's can cost.
	helloTime  = 30 * time.Second
	helloBytes = 4 << 10
	// ownMemoryRelease is the first NCCL in which ranks of one process keep out of each other's buffers.
	ownMemoryRelease = 22300
)

// arrival is what a rank says of itself.
type arrival struct {
	Format     int
	Key        string // of the ID and the job
	Rank, Size int
	NCCL       int32
	Foreign    bool   // the group has ranks that do not come here
	Machine    string // as NCCL tells machines apart
	Process    string
	Presence   string // the user and the folder with which it watches the ranks of its machine
}

type answer struct {
	Refusal     string
	Unsupported bool // the refusal is for what NCCL lacks
	Neighbours  bool // there are other ranks on this one's machine
	Relayed     bool // the connection stays open, as a link
	InRank      bool // the meeting is in the process of a rank
}

func startMeeting(address netip.AddrPort, key string, failed func()) (*meeting, error) {
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("collective: listening for the ranks: %w", err)
	}
	m := &meeting{listener: listener, key: key, failed: failed, guests: map[int]guest{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				m.cancel("waiting for the ranks: " + err.Error())
				return
			}
			go m.serve(conn)
		}
	}()
	return m, nil
}

func (m *meeting) port() uint16 { return m.listener.Addr().(*net.TCPAddr).AddrPort().Port() }

func (m *meeting) serve(conn net.Conn) {
	defer conn.Close()
	g := guest{conn: conn}
	if conn.SetReadDeadline(time.Now().Add(helloTime)) != nil || json.NewDecoder(io.LimitReader(conn, helloBytes)).Decode(&g.arrival) != nil {
		return
	}
	if g.Key != m.key {
		g.tell(answer{Refusal: "another job is using the address " + conn.LocalAddr().String()})
		return
	}
	_ = conn.SetReadDeadline(time.Time{}) // if it fails, so does the next read
	m.admit(g)
	for word, words := []byte{0}, []byte{sayFailed}; ; {
		if _, err := conn.Read(word); err != nil {
			m.cancel(fmt.Sprintf("rank %d has given up the join", g.Rank))
			m.stopped(conn, nil)
			return
		}
		switch word[0] {
		case sayDisagreed:
			words = []byte{sayDisagreed, sayFailed}
		case sayFailed:
			m.stopped(conn, words)
		}
	}
}

func (m *meeting) stopped(conn net.Conn, words []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.relay != nil {
		m.relay.stopped(conn, words)
	}
}

func (g guest) tell(a answer) {
	_ = json.NewEncoder(g.conn).Encode(a) // a rank that has gone needs none
	if !a.Relayed {
		_ = g.conn.Close()
	}
}

func (m *meeting) admit(g guest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.over {
		_ = g.conn.Close()
		return
	}
	if refusal := m.conflict(g.arrival); refusal != "" {
		m.end(answer{Refusal: refusal})
		g.tell(answer{Refusal: refusal})
		return
	}
	m.guests[g.Rank], m.size = g, g.Size
	if g.Foreign {
		m.end(answer{})
	} else if len(m.guests) == m.size {
		m.end(m.review())
	}
}

// conflict returns why a rank does not fit those that came before it, or "".
func (m *meeting) conflict(a arrival) string {
	if _, taken := m.guests[a.Rank]; taken {
		return fmt.Sprintf("rank %d has joined twice; if those are of two jobs, give each job a name of its own", a.Rank)
	}
	if a.Format != meetingFormat || a.Rank < 0 || a.Rank >= a.Size || a.Size > maxRanks {
		return fmt.Sprintf("rank %d is of another release of this package", a.Rank)
	}
	for _, b := range m.guests { // they agree, so one stands for all
		switch {
		case a.Size != b.Size:
			return fmt.Sprintf("rank %d joins a group of %d, and rank %d one of %d", b.Rank, b.Size, a.Rank, a.Size)
		case a.NCCL != b.NCCL:
			return fmt.Sprintf("rank %d has NCCL %s, and rank %d has %s; all need the same release", b.Rank, release(b.NCCL), a.Rank, release(a.NCCL))
		case a.Foreign:
			return fmt.Sprintf("rank %d has JoinOptions.ForeignRanks, and rank %d has not", a.Rank, b.Rank)
		}
		break
	}
	return ""
}

func release(code int32) string { return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100) }

// review refuses a complete group whose results could be wrong.
func (m *meeting) review() answer {
	machines, processes := map[string]guest{}, map[string]guest{}
	for rank := range m.size {
		g := m.guests[rank]
		if other, ok := processes[g.Process]; ok && g.NCCL < ownMemoryRelease {
			return answer{Unsupported: true, Refusal: fmt.Sprintf("ranks %d and %d are in one process, where NCCL %s writes straight into the other's "+
				"buffers, which a pool does not allow; use NCCL 2.23 or later, or a process for each rank", other.Rank, rank, release(g.NCCL))}
		}
		if other, ok := machines[g.Machine]; ok && other.Presence != g.Presence {
			return answer{Refusal: fmt.Sprintf("ranks %d and %d are on one machine, and cannot see each other fail, as they differ in their user or "+
				"their /dev/shm; JoinOptions.ForeignRanks accepts that", other.Rank, rank)}
		}
		machines[g.Machine], processes[g.Process] = g, g
	}
	_, inRank := processes[thisProcess]
	return answer{Relayed: len(machines) > 1, InRank: inRank}
}

// cancel ends a meeting that has not ended, and says who was missing.
func (m *meeting) cancel(why string) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.over {
		return
	}
	const mostNamed = 8
	var missing []string
	for rank := 0; rank < m.size && len(missing) < mostNamed; rank++ {
		if _, ok := m.guests[rank]; !ok {
			missing = append(missing, strconv.Itoa(rank))
		}
	}
	if more := m.size - len(m.guests) - len(missing); more > 0 {
		missing = append(missing, fmt.Sprintf("and %d more", more))
	}
	m.end(answer{Refusal: fmt.Sprintf("%s, with these ranks missing: %s (one in another language needs JoinOptions.ForeignRanks)", why, strings.Join(missing, ", "))})
}

// end stops listening before it answers, since NCCL may be about to listen at the same address. mu is held.
func (m *meeting) end(a answer) {
	m.over = true
	warn(m.listener.Close())
	if a.Refusal != "" && m.failed != nil {
		m.failed()
	}
	if a.Relayed {
		m.relay = newRelay(m.guests)
	}
	ranksOn := map[string]int{}
	for _, g := range m.guests {
		ranksOn[g.Machine]++
	}
	for _, g := range m.guests {
		a.Neighbours = ranksOn[g.Machine] > 1
		g.tell(a)
	}
}

func (a answer) err() error {
	switch {
	case a.Unsupported:
		return fmt.Errorf("%w: %s", errors.ErrUnsupported, a.Refusal)
	case a.Refusal != "":
		return errors.New(a.Refusal)
	}
	return nil
}
