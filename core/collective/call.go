package collective

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cudagen/cudagen/generated/nccl"
)

const (
	// spinTime covers an ordinary submission, which NCCL hands to a thread of its own. Go's shortest sleep takes longer than that.
	spinTime = time.Millisecond
	// pollPeriod is the longest pause of a call that waits for NCCL or for a peer.
	pollPeriod = 3 * time.Millisecond
)

// callNCCL makes calls with the groups' communicators, on a locked thread, and waits until NCCL is done with them. The groups are in
// the order of their serials. Any failure is that of them all, and is returned only once NCCL has stopped using what it was given.
func callNCCL(groups []*Group, f func() error) error {
	for _, g := range groups {
		g.mu.Lock()
	}
	if err := firstFailure(groups); err != nil {
		unlock(groups)
		return err
	}
	err := started(f())
	if err == nil {
		err = settle(groups)
	}
	if err == nil {
		unlock(groups)
		return nil
	}
	for _, g := range groups { // before another call can have the communicators
		g.fail(g.diagnose(err))
	}
	unlock(groups)
	return failAll(groups, err)
}

// callGrouped is callNCCL for calls that NCCL is to take as one.
func callGrouped(groups []*Group, f func() error) error {
	return callNCCL(groups, func() error { return grouped(f) })
}

func grouped(f func() error) error {
	if err := nccl.GroupStart(); err != nil {
		return err
	}
	return cmp.Or(started(f()), nccl.GroupEnd())
}

// failAll fails the groups, and waits until their communicators are freed.
func failAll(groups []*Group, cause error) error {
	for _, g := range groups {
		g.fail(cause)
	}
	for _, g := range groups {
		await(g.freed)
	}
	return firstFailure(groups)
}

// started is the result of a call that NCCL may go on with after it has returned.
func started(err error) error {
	if err == nil || errors.Is(err, nccl.ErrInProgress) {
		return nil
	}
	return explained(err)
}

func unlock(groups []*Group) {
	for _, g := range groups {
		g.mu.Unlock()
	}
}

func firstFailure(groups []*Group) error {
	for _, g := range groups {
		if err := g.dependency.Err(); err != nil {
			return err
		}
	}
	return nil
}

func settle(groups []*Group) error {
	start := time.Now()
	for _, g := range groups {
		for {
			inProgress, err := g.status()
			if err != nil {
				return err
			}
			if !inProgress {
				break
			}
			if err := firstFailure(groups); err != nil {
				return err
			}
			if waited := time.Since(start); waited > spinTime {
				time.Sleep(min(waited/8, pollPeriod))
			} else {
				yield()
			}
		}
	}
	return nil
}

// status reports whether NCCL is still at work on the last call, or why it has failed. mu is held.
func (g *Group) status() (inProgress bool, err error) {
	for _, comm := range g.comms {
		if comm == 0 {
			continue
		}
		state, err := nccl.CommGetAsyncError(comm)
		if err == nil && state != nccl.Success && state != nccl.ErrInProgress {
			err = fmt.Errorf("nccl: %w", state)
		}
		if err != nil {
			return false, explained(err)
		}
		inProgress = inProgress || state == nccl.ErrInProgress
	}
	return inProgress, nil
}
