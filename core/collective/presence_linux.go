package collective

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
)

// presence tells a rank what has become of the others on its machine. NCCL does not: between the GPUs of one machine it waits for
// ever for a rank that has died, and takes what an aborted rank leaves in its buffers for a result.
//
// It is a file with a byte for each rank, which that rank keeps locked. The kernel lets go of the lock if the process dies.
// After those, each rank has room for the text of a disagreement.
// A nil presence knows nothing.
type presence struct {
	file     *os.File
	identity os.FileInfo
	rank     int
	marks    []byte    // as last read
	gone     time.Time // when a rank was first seen to have gone
}

// The marks of a rank. One on another machine, or in another language, has none.
const (
	markPresent = 1
	markFailed  = 2
)

const (
	// Linux's locks that belong to an open file, and not to a process, which may have several ranks.
	testLock, tryLock, waitLock = 36, 37, 38
)

// presenceFolder is one that NCCL too needs the ranks of a machine to share.
var presenceFolder = "/dev/shm"

// presenceIdentity is equal for the processes of a machine that can share a presence.
func presenceIdentity() string {
	var folder syscall.Stat_t
	_ = syscall.Stat(presenceFolder, &folder) // openPresence reports a folder that is missing
	return fmt.Sprint(os.Getuid(), folder.Dev, folder.Ino)
}

func openPresence(id ID, rank, size int) (*presence, error) {
	name := fmt.Sprintf("%s/cudagen-%d-%.16x", presenceFolder, os.Getuid(), sha256.Sum256(id[:]))
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	p := &presence{file: file, rank: rank}
	if err == nil {
		p.identity, err = file.Stat()
	}
	if err == nil {
		err = p.enter()
	}
	if err == nil {
		p.marks = make([]byte, size)
		return p, nil
	}
	_ = file.Close() // it may be nil
	if errors.Is(err, syscall.EAGAIN) {
		return nil, errorf(core.ErrArgument, "rank %d has joined with this ID already", rank)
	}
	return nil, fmt.Errorf("collective: the ranks of this machine cannot watch each other: %w", err)
}

// The first byte is locked by a rank that is entering, and set by one that aborts unanswered. The ranks' own follow it.
func place(rank int) int64 { return int64(rank) + 1 }

const textBytes = 512

func (p *presence) textPlace(rank int) int64 { return place(len(p.marks)) + int64(rank)*textBytes }

func (p *presence) lock(command int, kind int16, start, length int64) (held bool, err error) {
	lock := syscall.Flock_t{Type: kind, Whence: io.SeekStart, Start: start, Len: length}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.FcntlFlock(p.file.Fd(), command, &lock)
	}
	return lock.Type != syscall.F_UNLCK, err
}

func (p *presence) enter() error {
	if _, err := p.lock(waitLock, syscall.F_WRLCK, 0, 1); err != nil {
		return err
	}
	others, err := p.lock(testLock, syscall.F_WRLCK, place(0), 0)
	if err == nil && !others {
		err = p.file.Truncate(0) // an earlier run may have died with the same ID
	}
	if err == nil {
		_, err = p.lock(tryLock, syscall.F_WRLCK, place(p.rank), 1)
	}
	if err == nil {
		err = p.mark(markPresent)
	}
	if err == nil {
		_, err = p.lock(tryLock, syscall.F_UNLCK, 0, 1)
	}
	return err
}

func (p *presence) mark(mark byte) error {
	_, err := p.file.WriteAt([]byte{mark}, place(p.rank))
	return err
}

// seal removes the file's name once the join is over, so that nothing is left however the ranks end. With NCCL_COMM_ID the name
// may be that of the next group's file by now.
func (p *presence) seal() {
	if p == nil {
		return
	}
	if named, err := os.Lstat(p.file.Name()); err == nil && os.SameFile(named, p.identity) {
		_ = os.Remove(p.file.Name()) // every rank tries
	}
}

// survey returns a peer that has failed, one that has gone and one that is present, each -1 if there is none.
func (p *presence) survey() (failed, gone, present int) {
	failed, gone, present = -1, -1, -1
	n, _ := p.file.ReadAt(p.marks, place(0)) // it ends after the last rank that has entered
	for rank, mark := range p.marks[:n] {
		switch {
		case rank == p.rank:
		case mark == markFailed:
			failed = rank
		case mark == markPresent:
			if held, err := p.lock(testLock, syscall.F_WRLCK, place(rank), 1); held || err != nil {
				present = rank
			} else {
				gone = rank
			}
		}
	}
	return failed, gone, present
}

// check returns why the group cannot go on, or nil.
func (p *presence) check() error {
	if p == nil {
		return nil
	}
	switch failed, gone, _ := p.survey(); {
	case failed >= 0:
		text := make([]byte, textBytes)
		_, _ = p.file.ReadAt(text, p.textPlace(failed)) // the file ends earlier unless there is one
		if text = bytes.TrimRight(text, "\x00"); len(text) > 0 {
			return disagreement(text)
		}
		return fmt.Errorf("rank %d has given it up", failed)
	case gone < 0:
	case p.gone.IsZero():
		p.gone = time.Now()
	case time.Since(p.gone) > lastWorkTime:
		return fmt.Errorf("rank %d has left, or its process has ended", gone)
	}
	return nil
}

// announceFailure returns once the peers have failed their own unfinished work, so that this rank's abort cannot complete it.
// A peer that does not answer, such as one that a debugger has stopped, finds the presence spoilt.
func (p *presence) announceFailure(d disagreement) {
	if p == nil {
		return
	}
	_, err := p.file.WriteAt([]byte(d[:min(len(d), textBytes)]), p.textPlace(p.rank))
	warn(errors.Join(err, p.mark(markFailed)))
	for start := time.Now(); time.Since(start) < answerTime; time.Sleep(pollPeriod) {
		if _, _, present := p.survey(); present < 0 {
			return
		}
	}
	_, err = p.file.WriteAt([]byte{markFailed}, 0)
	warn(err)
}

// spoilt reports whether work that ends now may have been completed by an abort. Any goroutine may call it, after close too.
func (p *presence) spoilt() bool {
	var first [1]byte
	if p != nil {
		_, _ = p.file.ReadAt(first[:], 0) // a closed presence has no work left
	}
	return first[0] != 0
}

func (p *presence) close() error {
	if p == nil {
		return nil
	}
	return p.file.Close()
}
