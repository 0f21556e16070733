package collective

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// farewellTime is how long a rank that gives up waits to be told who was missing.
const farewellTime = 200 * time.Millisecond

var thisProcess = rand.Text()

// attend returns once every rank has come to the ID's meeting, and reports whether there are others on this machine.
func (m member) attend(ctx context.Context) (neighbours bool, err error) {
	version, err := nccl.GetVersion()
	if err != nil {
		return false, fmt.Errorf("collective: %w", err)
	}
	hello := arrival{
		Format: meetingFormat, Key: m.id.key(""), Rank: m.rank, Size: m.size, NCCL: version, Foreign: m.foreign,
		Machine: cmp.Or(os.Getenv("NCCL_HOSTID"), thisMachine()), Process: thisProcess, Presence: presenceIdentity(),
	}
	var a answer
	switch root, ok := m.id.root(); {
	case ok && m.id.meetingPort() != 0:
		a, err = hello.send(ctx, netip.AddrPortFrom(root.Addr(), m.id.meetingPort()))
		if err != nil && ctx.Err() == nil {
			if m.foreign { // the first such rank has ended the meeting
				return false, nil
			}
			err = fmt.Errorf("%w; the ID is of an earlier run, or has been used, or another rank has given up", err)
		}
	case m.foreign:
	case ok && os.Getenv(commID) != "":
		hello.Key = m.id.key(m.job)
		a, err = hello.sendOnceOpen(ctx, root)
	default:
		return false, errorf(core.ErrArgument, "the ID was not made by NewID; a group with a rank in another language needs JoinOptions.ForeignRanks")
	}
	if err = cmp.Or(err, a.err()); err != nil {
		return false, failure(m.rank, m.size, err)
	}
	return a.Neighbours, nil
}

// sendOnceOpen is send to an address that all ranks were given, where rank 0 holds the meeting when it gets there.
func (hello arrival) sendOnceOpen(ctx context.Context, address netip.AddrPort) (answer, error) {
	if hello.Rank == 0 {
		m, err := startMeeting(address, hello.Key, nil)
		if err != nil {
			return answer{}, err
		}
		defer m.cancel("rank 0 has given up the join")
		return hello.send(ctx, address)
	}
	for {
		a, err := hello.send(ctx, address)
		if err == nil || ctx.Err() != nil {
			return a, err
		}
		if !pause(ctx) {
			return a, fmt.Errorf("%w; rank 0 has not answered: %w", interrupted(ctx), err)
		}
	}
}

func (hello arrival) send(ctx context.Context, address netip.AddrPort) (a answer, err error) {
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err != nil {
		return a, cmp.Or(interrupted(ctx), err)
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(hello); err != nil {
		return a, err
	}
	defer context.AfterFunc(ctx, func() { // if these fail, the read has ended
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(farewellTime))
	})()
	err = json.NewDecoder(io.LimitReader(conn, helloBytes)).Decode(&a)
	switch {
	case ctx.Err() != nil && a.Refusal != "":
		return a, fmt.Errorf("%w: %w", interrupted(ctx), a.err())
	case ctx.Err() != nil:
		return a, interrupted(ctx)
	case err != nil:
		return a, fmt.Errorf("waiting for the ranks at %v: %w", address, err)
	}
	return a, nil
}

// interrupted returns the error of ctx, with the cause that it was given, or nil.
func interrupted(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(ctx.Err(), cause) {
		return errors.Join(ctx.Err(), cause)
	}
	return ctx.Err()
}
