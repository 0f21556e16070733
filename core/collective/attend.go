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

// outcome is what a rank takes away from a meeting.
type outcome struct {
	answer
	link *link
}

// attend returns once every rank has come to the ID's meeting.
func (m member) attend(ctx context.Context) (a outcome, err error) {
	version, err := nccl.GetVersion()
	if err != nil {
		return outcome{}, fmt.Errorf("collective: %w", err)
	}
	hello := arrival{
		Format: meetingFormat, Key: m.id.key(""), Rank: m.rank, Size: m.size, NCCL: version, Foreign: m.foreign,
		Machine: cmp.Or(os.Getenv("NCCL_HOSTID"), thisMachine()), Process: thisProcess, Presence: presenceIdentity(),
	}
	switch root, ok := m.id.root(); {
	case ok && m.id.meetingPort() != 0:
		a, err = hello.send(ctx, netip.AddrPortFrom(root.Addr(), m.id.meetingPort()))
		if err != nil && ctx.Err() == nil {
			if m.foreign { // the first such rank has ended the meeting
				return outcome{}, nil
			}
			err = fmt.Errorf("%w; the ID is of an earlier run, or has been used, or another rank has given up or has JoinOptions.ForeignRanks", err)
		}
	case m.foreign:
	case ok && os.Getenv(commID) != "":
		hello.Key = m.id.key(m.job)
		a, err = hello.sendOnceOpen(ctx, root)
	default:
		return outcome{}, errorf(core.ErrArgument, "the ID was not made by NewID; a group with a rank in another language needs JoinOptions.ForeignRanks")
	}
	if err = cmp.Or(err, a.err()); err != nil {
		return outcome{}, failure(m.rank, m.size, err)
	}
	return a, nil
}

// sendOnceOpen is send to an address that all ranks were given, where rank 0 holds the meeting when it gets there.
func (hello arrival) sendOnceOpen(ctx context.Context, address netip.AddrPort) (outcome, error) {
	if hello.Rank == 0 {
		m, err := startMeeting(address, hello.Key, nil)
		if err != nil {
			return outcome{}, err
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

func (hello arrival) send(ctx context.Context, address netip.AddrPort) (a outcome, err error) {
	conn, err := new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	if err != nil {
		return a, cmp.Or(interrupted(ctx), err)
	}
	defer func() {
		if a.link == nil {
			_ = conn.Close() // all has been read
		}
	}()
	if err := json.NewEncoder(conn).Encode(hello); err != nil {
		return a, err
	}
	defer context.AfterFunc(ctx, func() { // if these fail, the read has ended
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(farewellTime))
	})()
	in := json.NewDecoder(io.LimitReader(conn, helloBytes))
	err = in.Decode(&a.answer)
	switch {
	case ctx.Err() != nil && a.Refusal != "":
		return a, fmt.Errorf("%w: %w", interrupted(ctx), a.err())
	case ctx.Err() != nil:
		return a, interrupted(ctx)
	case err != nil:
		return a, fmt.Errorf("waiting for the ranks at %v: %w", address, err)
	case a.Relayed:
		early, _ := io.ReadAll(in.Buffered()) // from memory
		a.link = newLink(conn, a.InRank, early)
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
