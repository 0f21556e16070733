package collective

import (
	"errors"
	"net"
	"sync"
	"time"
)

// The ranks of a group that spans machines keep their connections to the meeting, which tells all of them when one fails. That one
// aborts only afterwards: its abort completes the work of a GPU beside it with garbage, which could go on to another machine.
const (
	sayFailed    = 'F' // from a rank: it has failed its work; to a rank: another has
	sayDisagreed = 'D' // just before that: the cause is a disagreement, which the rank's own check is about to name
	sayGoOn      = 'G' // to a rank: all have failed their work, or their time is up
	sayTooLate   = 'L' // to a rank: the others have gone on without its answer
)

const (
	// lastWorkTime is how long an operation has to finish here after a peer has finished it and gone.
	lastWorkTime = 2 * time.Second
	// answerTime is how long a failing rank waits for the others to see that.
	answerTime = time.Second
)

// relay is the meeting's side.
type relay struct {
	mu      sync.Mutex // guards the rest
	all     []net.Conn
	working map[net.Conn]bool // those that have neither failed nor left
	alarm   *time.Timer       // from the first failure on
}

func newRelay(guests map[int]guest) *relay {
	r := &relay{working: map[net.Conn]bool{}}
	for _, g := range guests {
		r.all, r.working[g.conn] = append(r.all, g.conn), true
	}
	return r
}

// say does not block, as a connection carries a few bytes in all. A rank that has gone needs none.
func say(conn net.Conn, words ...byte) { _, _ = conn.Write(words) }

// stopped notes that a rank has failed, with the words to pass on, or else has left.
func (r *relay) stopped(conn net.Conn, words []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.working, conn)
	if words != nil && r.alarm == nil {
		for other := range r.working {
			say(other, words...)
		}
		r.alarm = time.AfterFunc(answerTime, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.release()
		})
	}
	if r.alarm != nil && len(r.working) == 0 && r.alarm.Stop() {
		r.release()
	}
}

func (r *relay) release() {
	for conn := range r.working {
		say(conn, sayTooLate)
	}
	for _, conn := range r.all {
		say(conn, sayGoOn)
	}
}

// link is a rank's side. A nil link knows nothing.
type link struct {
	conn   *net.TCPConn
	toRank bool // the meeting is in a rank's process, so that its end is that rank's

	mu    sync.Mutex // guards the rest
	heard map[byte]bool
	lost  time.Time // when the connection was first found closed
}

func newLink(conn *net.TCPConn, toRank bool, early []byte) *link {
	l := &link{conn: conn, toRank: toRank, heard: map[byte]bool{}}
	for _, word := range early {
		l.heard[word] = true
	}
	return l
}

// has reports, without waiting, whether a word has arrived, and for how long the connection has been lost.
func (l *link) has(word byte) (heard bool, lost time.Duration) {
	if l == nil {
		return false, 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost.IsZero() {
		var words [8]byte
		n, open := readNow(l.conn, words[:])
		for _, word := range words[:n] {
			l.heard[word] = true
		}
		if open {
			return l.heard[word], 0
		}
		l.lost = time.Now()
	}
	return l.heard[word], max(time.Since(l.lost), 1)
}

// check returns why the group cannot go on, or nil.
func (l *link) check() error {
	switch failed, lost := l.has(sayFailed); {
	case failed:
		return errors.New("another rank has given it up")
	case lost > lastWorkTime && l.toRank:
		return errors.New("the process of the rank that made its ID has ended")
	}
	return nil
}

// spoilt reports whether work that ends now may have been completed by an abort.
func (l *link) spoilt() bool {
	late, _ := l.has(sayTooLate)
	return late
}

func (l *link) announceFailure(disagreed bool) {
	if l != nil && disagreed {
		say(l.conn, sayDisagreed, sayFailed)
	} else if l != nil {
		say(l.conn, sayFailed)
	}
}

// awaitOthers returns once the other ranks have failed their own unfinished work. Without the meeting, each does so by its clock.
func (l *link) awaitOthers() {
	for start := time.Now(); l != nil; time.Sleep(pollPeriod) {
		goOn, lost := l.has(sayGoOn)
		if goOn || lost > 0 && !l.toRank || lost > lastWorkTime+answerTime/2 || lost == 0 && time.Since(start) > 2*answerTime {
			return
		}
	}
}

func (l *link) close() error {
	if l == nil {
		return nil
	}
	return l.conn.Close()
}
