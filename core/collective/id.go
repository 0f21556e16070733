package collective

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"hash/crc32"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// ID is what the ranks of a group find each other by. It is the bytes of NCCL's ncclUniqueId, so it can be exchanged with a
// rank in another language. Whoever has it can join, and it serves for one group.
type ID [nccl.UniqueIDBytes]byte

const idFormat = "nccl1"

// NewID makes the ID of a new group. It names a port that this process listens on until all ranks have joined.
func NewID() (ID, error) {
	id, err := nccl.GetUniqueID()
	if err != nil {
		return ID{}, fmt.Errorf("collective: making an ID: %w", explained(err))
	}
	return id.Internal, nil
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
