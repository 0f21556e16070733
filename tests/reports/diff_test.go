package reports

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/diff"
	"github.com/cudagen/cudagen/tests/fixture"
)

// transition is a fact's old and new value, with "" for one that is absent.
type transition [2]string

func TestEveryAdjacentDiffIsWhatGCCSees(t *testing.T) {
	t.Parallel()
	releases := fixture.LibraryVersions("cuda")
	before := gccView(t, releases[0])
	for i, to := range releases[1:] {
		from := releases[i]
		after := gccView(t, to)
		t.Run(from+" to "+to, func(t *testing.T) {
			changes := report[diff.Report](t, "diff", from, to).Changes
			want := gccDifferences(before, after)
			require.NotEmpty(t, want)
			assert.Equal(t, want, reportedDifferences(changes, before, after))
			t.Log(len(changes), "changes;", len(want), "facts differ")
			for _, c := range changes {
				assert.NotEmpty(t, c.Go, c.Name)
			}
		})
		before = after
	}
}

func gccDifferences(before, after view) map[string]transition {
	differences := map[string]transition{}
	keys := maps.Clone(before.facts)
	maps.Copy(keys, after.facts)
	for key := range keys {
		was, now := before.facts[key], after.facts[key]
		inBoth := func(key string) bool { return before.facts[key] != "" && after.facts[key] != "" }
		// What comes or goes with its owner is no change of its own.
		switch kind, name, _ := strings.Cut(key, " "); {
		case was == now:
		case kind == "field" && !inBoth("type "+name[:strings.LastIndex(name, ".")]):
		case kind == "deprecated" && !inBoth("function "+name):
		case kind == "name" && !inBoth(key) && !inBoth("function "+was+now):
		case kind == "function" && inBoth(key):
			differences[key] = transition{"declared", "changed"}
		case kind == "function":
			differences[key] = transition{declared(was != ""), declared(now != "")}
		default:
			differences[key] = transition{was, now}
		}
	}
	return differences
}

func declared(is bool) string { return map[bool]string{true: "declared"}[is] }

// reportedDifferences restates the changes as gcc's facts. A change to a type holds for each of its names.
func reportedDifferences(changes []diff.Change, before, after view) map[string]transition {
	differences := map[string]transition{}
	for _, c := range changes {
		record := func(key string, value func(*diff.Facts) string) {
			var values transition
			for i, facts := range []*diff.Facts{c.Old, c.New} {
				if facts != nil {
					values[i] = value(facts)
				}
			}
			if values[0] != values[1] { // gcc's facts leave out tags and the names of types and parameters
				differences[key] = values
			}
		}
		switch {
		case c.Kind == diff.Alias || c.Kind == diff.Function && c.Change == diff.Repointed:
			record("name "+c.Name, func(f *diff.Facts) string { return f.Symbol })
		case c.Change == diff.Deprecated:
			differences["deprecated "+c.Name] = transition{"", "yes"}
		case c.Change == diff.Undeprecated:
			differences["deprecated "+c.Name] = transition{"yes", ""}
		case c.Kind == diff.Function && c.Change == diff.Changed:
			if c.Breaking || before.facts["function "+c.Name] != after.facts["function "+c.Name] {
				differences["function "+c.Name] = transition{"declared", "changed"}
			}
		case c.Kind == diff.Function:
			record("function "+c.Name, func(*diff.Facts) string { return "declared" })
		case c.Kind == diff.Constant:
			record("constant "+c.Name, func(f *diff.Facts) string { return string(f.Value) })
		case c.Kind == diff.Type:
			for _, name := range affected(c.Name, c.Change, before, after) {
				record("type "+name, func(f *diff.Facts) string {
					if f.Kind == "struct" || f.Kind == "union" {
						return fmt.Sprintf("size %d, alignment %d", f.Size, f.Align)
					}
					return fmt.Sprint("size ", f.Size)
				})
			}
		case c.Kind == diff.Field:
			dot := strings.LastIndex(c.Name, ".")
			for _, name := range affected(c.Name[:dot], diff.Changed, before, after) {
				record("field "+name+c.Name[dot:], func(f *diff.Facts) string { return fmt.Sprintf("offset %d, size %d", *f.Offset, f.Size) })
			}
		}
	}
	return differences
}

// affected returns name, and those of its synonyms that came, went or stayed as it did.
func affected(name string, action diff.Action, before, after view) []string {
	names := []string{name}
	for _, v := range []view{before, after} {
		for _, synonym := range v.synonyms[name] {
			if (before.synonyms[synonym] == nil) == (action == diff.Added) && (after.synonyms[synonym] == nil) == (action == diff.Removed) {
				names = append(names, synonym)
			}
		}
	}
	return names
}
