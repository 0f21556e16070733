package diff

import (
	"fmt"
	"math/big"
	"regexp"

	"github.com/cudagen/cudagen/internal/model"
)

type constant struct {
	model.Constant
	enumerator bool
	last       bool // no enumerator of its enum follows it
}

func constantsOf(r *model.Release) map[string]constant {
	constants := map[string]constant{}
	for _, d := range r.Types {
		for i, c := range d.Values {
			c.Type = model.Type(d.Name)
			constants[c.Name] = constant{c, true, i == len(d.Values)-1}
		}
	}
	for _, c := range r.Constants {
		constants[c.Name] = constant{Constant: c}
	}
	return constants
}

func (c constant) facts() *Facts { return &Facts{Type: c.Type, Value: c.Value} }

func (c *comparison) constants() {
	for name, was := range c.before.constants {
		now, kept := c.after.constants[name]
		change := Change{Kind: Constant, Change: Changed, Name: name, Old: was.facts(), New: now.facts()}
		switch {
		case !kept:
			change.Change, change.Breaking, change.New = Removed, true, nil
		case was.Value != now.Value:
			change.C = c.meantToChange(was, now)
			change.Breaking = change.C == ""
		case c.compareTypes(was.Type, now.Type) <= respelled || was.Type == now.Type:
			continue
		case c.before.isInt(was) && c.after.isInt(now):
			change.C = "Its value is the same, and C converts it."
		default:
			change.Breaking, change.C = true, "Its type differs."
		}
		c.add(change)
	}
	for name, now := range c.after.constants {
		if _, known := c.before.constants[name]; !known {
			c.add(Change{Kind: Constant, Change: Added, Name: name, New: now.facts()})
		}
	}
}

// isInt reports whether c is an enumerator, or a macro that names one or has no cast.
func (s *side) isInt(c constant) bool {
	d := s.types[string(c.Type)]
	return c.enumerator || c.Type == "" || d != nil && d.Kind == model.Enum
}

var (
	countName = regexp.MustCompile(`_(MAX|COUNT|LAST|NUM_[A-Z]+)$`)
	maskName  = regexp.MustCompile(`_MASK$`)
)

// meantToChange says why a new value breaks nobody, or returns "".
func (c *comparison) meantToChange(was, now constant) string {
	x, wasInteger := new(big.Int).SetString(string(was.Value), 10)
	y, nowInteger := new(big.Int).SetString(string(now.Value), 10)
	switch {
	case !wasInteger || !nowInteger:
	case !was.enumerator && x.String() == fmt.Sprint(int(c.before.Version)) && y.String() == fmt.Sprint(int(c.after.Version)):
		return "It is the number of the release."
	case countName.MatchString(was.Name) && was.last && now.last && x.Cmp(y) < 0:
		return "It marks the end of its enum, which grew."
	case maskName.MatchString(was.Name) && new(big.Int).AndNot(x, y).Sign() == 0:
		return "The mask only gained bits."
	}
	return ""
}
