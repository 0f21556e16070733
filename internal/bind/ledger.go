package bind

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const ledgerHeader = "# format 1"

// Ledger is every exported name that has been released, by Go name.
type Ledger map[string]Entry

// Entry is one line of the ledger. C is "-" for a name that is not in the header.
type Entry struct{ C, Go, Declaration string }

func (e Entry) String() string { return e.C + "\t" + e.Go + "\t" + e.Declaration }

// ParseLedger reads a ledger. Errors start with name and the line.
func ParseLedger(name string, text []byte) (Ledger, error) {
	ledger := Ledger{}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		line = strings.TrimRight(line, " \r")
		fields := strings.Split(line, "\t")
		switch {
		case i == 0 && line != ledgerHeader:
			return nil, fmt.Errorf("%s:1: a ledger that this cudagen can read starts with %q", name, ledgerHeader)
		case i == 0 || line == "":
		case len(fields) != 3:
			return nil, fmt.Errorf("%s:%d: a line holds a C name, a Go name and a declaration, with tabs between", name, i+1)
		default:
			ledger[fields[1]] = Entry{fields[0], fields[1], fields[2]}
		}
	}
	return ledger, nil
}

// Extend returns the text of the ledger with the new entries at its end. It fails if a line would change or vanish.
func Extend(name string, text []byte, current []Entry) ([]byte, error) {
	old, err := ParseLedger(name, text)
	if err != nil {
		return nil, err
	}
	out := append(bytes.Clone(bytes.TrimRight(text, "\r\n")), '\n')
	var broken []error
	for _, e := range current {
		was, known := old[e.Go]
		if !known {
			out = fmt.Appendln(out, e)
		} else if was != e {
			broken = append(broken, fmt.Errorf("%s: %s (%s) would change from `%s` to `%s` (%s)", name, e.Go, was.C, was.Declaration, e.Declaration, e.C))
		}
		delete(old, e.Go)
	}
	for _, gone := range slices.Sorted(maps.Keys(old)) {
		broken = append(broken, fmt.Errorf("%s: %s (%s) would vanish", name, gone, old[gone].C))
	}
	if len(broken) > 0 {
		return nil, errors.Join(append(broken, errors.New("released names are frozen: keep each as it was with an override"))...)
	}
	return out, nil
}
