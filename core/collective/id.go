package collective

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"os"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// ID is what the ranks of a group find each other by. It is the bytes of NCCL's ncclUniqueId, so it can be exchanged with a
// rank in another language: see [JoinOptions]. Whoever has it can join, and it serves for one attempt at one group.
type ID [nccl.UniqueIDBytes]byte

const idFormat = "nccl1"

// NewID makes the ID of a new group. It names ports that this process listens on until all ranks have joined, or one has given up.
func NewID() (ID, error) {
	id, _, err := newID()
	return id, err
}

// newID also returns the ID's meeting, which is nil if NCCL_COMM_ID gives the address.
func newID() (ID, *meeting, error) {
	if err := forbidBlocking(); err != nil {
		return ID{}, nil, err
	}
	raw, err := nccl.GetUniqueID()
	if err != nil {
		return ID{}, nil, fmt.Errorf("collective: making an ID: %w", explained(err))
	}
	id := ID(raw.Internal)
	root, ok := id.root()
	if !ok || id.meetingPort() != 0 {
		return ID{}, nil, errorf(errors.ErrUnsupported, "the IDs of this release of NCCL have an unknown layout")
	}
	if os.Getenv(commID) != "" {
		return id, nil, nil
	}
	failed := func() { warn(stopListening(root)) }
	m, err := startMeeting(netip.AddrPortFrom(root.Addr(), 0), id.key(""), failed)
	if err != nil {
		failed()
		return ID{}, nil, err
	}
	binary.BigEndian.PutUint16(id[meetingPortOffset:], m.port())
	return id, m, nil
}

// NCCL's ID is a secret number, the struct sockaddr that its maker listens at, and zeros. The last two bytes are ours.
const addressOffset, meetingPortOffset = 8, len(ID{}) - 2

func (id ID) meetingPort() uint16 { return binary.BigEndian.Uint16(id[meetingPortOffset:]) }

// root returns where NCCL waits for the ranks.
func (id ID) root() (address netip.AddrPort, ok bool) {
	const inet4, inet6 = 2, 10
	name := id[addressOffset:]
	var host netip.Addr
	switch binary.NativeEndian.Uint16(name) {
	case inet4:
		host = netip.AddrFrom4([4]byte(name[4:]))
	case inet6:
		host = netip.AddrFrom16([16]byte(name[8:]))
		if scope := binary.NativeEndian.Uint32(name[24:]); scope != 0 {
			host = host.WithZone(fmt.Sprint(scope))
		}
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(name[2:])), host.IsValid()
}

// key is what the ranks of a job show at the ID's meeting.
func (id ID) key(job string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(append(id[:addressOffset:addressOffset], job...)))
}

// MarshalText returns "nccl1-", the bytes in hexadecimal, "-" and their CRC-32.
func (id ID) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s-%x-%08x", idFormat, id[:], crc32.ChecksumIEEE(id[:])), nil
}

// UnmarshalText reads what MarshalText wrote, with any white space or byte-order mark around it. Anything else is an error that
// matches [core.ErrArgument], and leaves id as it was.
func (id *ID) UnmarshalText(text []byte) error {
	parts := bytes.Split(bytes.ToLower(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))), []byte("-"))
	if string(parts[0]) != idFormat {
		return errorf(core.ErrArgument, "an ID starts with %q, not %.8q", idFormat+"-", text)
	}
	if len(parts) == 3 {
		raw, err := hex.AppendDecode(nil, parts[1])
		if err == nil && len(raw) == len(id) && string(parts[2]) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(raw)) {
			*id = ID(raw)
			return nil
		}
	}
	return errorf(core.ErrArgument, "the ID was changed or cut short on its way here")
}
