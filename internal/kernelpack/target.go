package kernelpack

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Target is what an image is compiled for, as NVRTC names it: sm_90 for machine code, and compute_90 for PTX.
type Target struct {
	PTX    bool
	Arch   int    // 90 for compute capability 9.0
	Suffix string // "a" ties the image to its architecture, and "f" to its major one
}

// ParseTarget reads the name of a target. A bare number is machine code.
func ParseTarget(name string) (Target, error) {
	rest, ptx := strings.CutPrefix(name, "compute_")
	if !ptx {
		rest = strings.TrimPrefix(name, "sm_")
	}
	digits := strings.TrimRight(rest, "af")
	arch, err := strconv.ParseUint(digits, 10, 10)
	if err != nil || len(rest) > len(digits)+1 {
		return Target{}, fmt.Errorf("%q is not an architecture; write sm_90 for machine code, or compute_90 for PTX", name)
	}
	return Target{ptx, int(arch), rest[len(digits):]}, nil
}

func (t Target) String() string {
	if t.PTX {
		return fmt.Sprint("compute_", t.Arch, t.Suffix)
	}
	return fmt.Sprint("sm_", t.Arch, t.Suffix)
}

// MarshalText writes the name of t.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (t *Target) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTarget(string(text))
	return err
}

// Compare orders targets from the oldest and most general one.
func (t Target) Compare(other Target) int {
	return cmp.Or(t.Arch-other.Arch, len(t.Suffix)-len(other.Suffix), strings.Compare(other.String(), t.String()))
}

// Serves reports whether a GPU of an architecture can run the target's image.
func (t Target) Serves(arch int) bool {
	if t.Suffix == "a" {
		return arch == t.Arch
	}
	return arch >= t.Arch && (arch/10 == t.Arch/10 || t.PTX && t.Suffix == "")
}

func (t Target) capabilities() string {
	first := fmt.Sprintf("%d.%d", t.Arch/10, t.Arch%10)
	switch {
	case t.Suffix == "a" || t.Arch == 75 && !t.PTX: // the last of its major
		return first
	case t.PTX && t.Suffix == "":
		return first + " and later"
	case t.Arch%10 == 0:
		return fmt.Sprint(t.Arch/10, ".x")
	}
	return fmt.Sprintf("%s to %d.x", first, t.Arch/10)
}

// Needs returns the oldest driver that loads the images of a target. Machine code runs on the whole major release of its
// compiler, but a driver reads no PTX that is newer than itself.
func (m *Manifest) Needs(t Target) int {
	if t.PTX {
		return m.Compiler
	}
	return m.Driver
}

// Candidates returns the indexes of the targets that serve a GPU, best first: machine code, and then the newest.
func (m *Manifest) Candidates(arch int) []int {
	var found []int
	for _, ptx := range []bool{false, true} {
		for i, t := range slices.Backward(m.Targets) {
			if t.PTX == ptx && t.Serves(arch) {
				found = append(found, i)
			}
		}
	}
	return found
}

// Serves says which GPUs and drivers the archive runs on, with a phrase for each kind of image.
func (m *Manifest) Serves() (phrases []string) {
	for _, ptx := range []bool{false, true} {
		var capabilities []string
		for _, t := range m.Targets {
			if t.PTX == ptx {
				capabilities = append(capabilities, t.capabilities())
			}
		}
		kind := "machine code"
		if ptx {
			kind = "PTX"
		}
		if len(capabilities) > 0 {
			phrases = append(phrases, fmt.Sprintf("%s for compute capability %s (CUDA %s drivers and later)",
				kind, strings.Join(slices.Compact(capabilities), ", "), Release(m.Needs(Target{PTX: ptx}))))
		}
	}
	return phrases
}

// Release writes a version such as 13020 as 13.2.
func Release(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }
