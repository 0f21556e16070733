package collective

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
)

// roll tells a rank what has become of the others on its machine. NCCL does not: between the GPUs of one machine it waits for
// ever for a rank that has died, and takes what an aborted rank leaves in its buffers for a result.
//
// It is a file with a byte for each rank, which that rank keeps locked. The kernel lets go of the lock if the process dies.
// A nil roll knows nothing.
type roll struct {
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
	// lastWorkTime is how long an operation has to finish here after a peer has finished it and gone.
	lastWorkTime = 2 * time.Second
	// answerTime is how long a failing rank waits for the others to see that.
	answerTime = time.Second

	// Linux's locks that belong to an open file, and not to a process, which may have several ranks.
	testLock, tryLock, waitLock = 36, 37, 38
)

// rollFolder is one that NCCL too needs the ranks of a machine to share.
var rollFolder = "/dev/shm"

func openRoll(id ID, rank, size int) (*roll, error) {
	name := fmt.Sprintf("%s/cudagen-%d-%.16x", rollFolder, os.Getuid(), sha256.Sum256(id[:]))
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	r := &roll{file: file, rank: rank}
	if err == nil {
		r.identity, err = file.Stat()
	}
	if err == nil {
		err = r.enter()
	}
	if err == nil {
		r.marks = make([]byte, min(size, 1<<20))
		return r, nil
	}
	_ = file.Close() // it may be nil
	if errors.Is(err, syscall.EAGAIN) {
		return nil, errorf(core.ErrArgument, "rank %d has joined with this ID already", rank)
	}
	warn(fmt.Errorf("a rank of this machine that dies may go unnoticed: %w", err))
	return nil, nil
}

// The first byte is locked by a rank that is entering, and set by one that aborts unanswered. The ranks' own follow it.
func place(rank int) int64 { return int64(rank) + 1 }

func (r *roll) lock(command int, kind int16, start, length int64) (held bool, err error) {
	lock := syscall.Flock_t{Type: kind, Whence: io.SeekStart, Start: start, Len: length}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.FcntlFlock(r.file.Fd(), command, &lock)
	}
	return lock.Type != syscall.F_UNLCK, err
}

func (r *roll) enter() error {
	if _, err := r.lock(waitLock, syscall.F_WRLCK, 0, 1); err != nil {
		return err
	}
	others, err := r.lock(testLock, syscall.F_WRLCK, place(0), 0)
	if err == nil && !others {
		err = r.file.Truncate(0) // an earlier run may have died with the same ID
	}
	if err == nil {
		_, err = r.lock(tryLock, syscall.F_WRLCK, place(r.rank), 1)
	}
	if err == nil {
		err = r.mark(markPresent)
	}
	if err == nil {
		_, err = r.lock(tryLock, syscall.F_UNLCK, 0, 1)
	}
	return err
}

func (r *roll) mark(mark byte) error {
	_, err := r.file.WriteAt([]byte{mark}, place(r.rank))
	return err
}

// seal removes the file's name once the join is over, so that nothing is left however the ranks end. With NCCL_COMM_ID the name
// may be that of the next group's file by now.
func (r *roll) seal() {
	if r == nil {
		return
	}
	if named, err := os.Lstat(r.file.Name()); err == nil && os.SameFile(named, r.identity) {
		_ = os.Remove(r.file.Name()) // every rank tries
	}
}

// survey returns a peer that has failed, one that has gone and one that is present, each -1 if there is none.
func (r *roll) survey() (failed, gone, present int) {
	failed, gone, present = -1, -1, -1
	n, _ := r.file.ReadAt(r.marks, place(0)) // it ends after the last rank that has entered
	for rank, mark := range r.marks[:n] {
		switch {
		case rank == r.rank:
		case mark == markFailed:
			failed = rank
		case mark == markPresent:
			if held, err := r.lock(testLock, syscall.F_WRLCK, place(rank), 1); held || err != nil {
				present = rank
			} else {
				gone = rank
			}
		}
	}
	return failed, gone, present
}

// check returns why the group cannot go on, or nil.
func (r *roll) check() error {
	if r == nil {
		return nil
	}
	switch failed, gone, _ := r.survey(); {
	case failed >= 0:
		return fmt.Errorf("rank %d has given it up", failed)
	case gone < 0:
	case r.gone.IsZero():
		r.gone = time.Now()
	case time.Since(r.gone) > lastWorkTime:
		return fmt.Errorf("rank %d has left, or its process has ended", gone)
	}
	return nil
}

// announceFailure returns once the peers have failed their own unfinished work, so that this rank's abort cannot complete it.
// A peer that does not answer, such as one that a debugger has stopped, finds the roll spoilt.
func (r *roll) announceFailure() {
	if r == nil {
		return
	}
	warn(r.mark(markFailed))
	for start := time.Now(); time.Since(start) < answerTime; time.Sleep(pollPeriod) {
		if _, _, present := r.survey(); present < 0 {
			return
		}
	}
	_, err := r.file.WriteAt([]byte{markFailed}, 0)
	warn(err)
}

// spoilt reports whether work that ends now may have been completed by an abort. Any goroutine may call it, after close too.
func (r *roll) spoilt() bool {
	var first [1]byte
	if r != nil {
		_, _ = r.file.ReadAt(first[:], 0) // a closed roll has no work left
	}
	return first[0] != 0
}

func (r *roll) close() error {
	if r == nil {
		return nil
	}
	return r.file.Close()
}

// yield lets NCCL's thread have the core, if the two share one.
func yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
