package model

import (
	"fmt"
	"regexp"
	"strconv"
)

// Version is a release of a library, as 1000 times its major and 10 times its minor: 13020 for 13.2.
type Version int

var versionPattern = regexp.MustCompile(`^([1-9]\d{0,2})\.(\d{1,2})$`)

// ParseVersion reads a release written as "13.2".
func ParseVersion(text string) (Version, error) {
	m := versionPattern.FindStringSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("%q is not a release; write it as in 13.2", text)
	}
	major, _ := strconv.Atoi(m[1])
	minor, _ := strconv.Atoi(m[2])
	return NewVersion(major, minor), nil
}

// NewVersion returns the release major.minor, or 0 if there can be none.
func NewVersion(major, minor int) Version {
	if major < 1 || major > 999 || minor < 0 || minor > 99 {
		return 0
	}
	return Version(major*1000 + minor*10)
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

// Next is the minor release after v.
func (v Version) Next() Version { return v + 10 }

// MarshalText writes v as "13.2".
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}
