package core

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
)

// UUID names a GPU in every process, which its ordinal does not. It marshals as text.
type UUID [16]byte

// String writes u as nvidia-smi does.
func (u UUID) String() string {
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// ParseUUID reads a UUID as nvidia-smi and Kubernetes write it, after GPU- or MIG-, or without a prefix as PyTorch does.
// Case and surrounding space do not matter.
func ParseUUID(text string) (u UUID, err error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	digits, ok := strings.CutPrefix(lower, "gpu-")
	if !ok {
		digits = strings.TrimPrefix(lower, "mig-")
	}
	bytes, _ := hex.DecodeString(strings.ReplaceAll(digits, "-", "")) // what is wrong does not read back the same
	if copy(u[:], bytes); u.String() != "GPU-"+digits {
		return UUID{}, errorf(ErrArgument, "%.80q is not a GPU's UUID, which looks like GPU-0a1b2c3d-0a1b-2c3d-4e5f-0a1b2c3d4e5f; nvidia-smi -L lists them", text)
	}
	return u, nil
}

// MarshalText returns what String does.
func (u UUID) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText reads what [ParseUUID] does. After an error u is as it was.
func (u *UUID) UnmarshalText(text []byte) error {
	parsed, err := ParseUUID(string(text))
	if err == nil {
		*u = parsed
	}
	return err
}

// UnmarshalJSON reads a string, or an array of the 16 bytes.
func (u *UUID) UnmarshalJSON(data []byte) error {
	var text string
	var bytes []byte
	switch {
	case string(data) == "null":
		return nil
	case json.Unmarshal(data, &text) == nil:
		return u.UnmarshalText([]byte(text))
	case json.Unmarshal(data, &bytes) != nil || len(bytes) != len(u):
		return errorf(ErrArgument, "%.80s is not a GPU's UUID, which is a string or 16 bytes", data)
	}
	*u = UUID(bytes)
	return nil
}
