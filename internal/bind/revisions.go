package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// inherit gives a revision that nobody has reviewed the roles of the latest reviewed one with the same parameters.
func (b *binder) inherit(f *Func) {
	c := f.C
	base, revision := model.SplitRevision(c.Symbol)
	if revision == 1 || c.In.First() <= b.Library.Reviewed || len(f.given.mentioned()) > 0 || len(b.undescribed(c, f.given)) == 0 {
		return
	}
	for _, older := range slices.Backward(b.revisions[base]) {
		if _, n := model.SplitRevision(older.Symbol); n >= revision || !sameParameters(older.Signature, c.Signature) {
			continue
		}
		key, entry := overrideKey(older), b.overrides.file.Func[overrideKey(older)]
		if entry == nil {
			entry = &funcOverride{}
		}
		if roles := *b.withRules(older, entry); len(b.undescribed(older, &roles)) == 0 {
			roles.Name, roles.takenFrom = f.given.Name, key
			if f.given = &roles; c.Since <= b.MaxVersion {
				b.Inherited = append(b.Inherited, fmt.Sprintf("%s, from %s", c.Symbol, older.Symbol))
			}
			return
		}
	}
}

// sameParameters compares names and types. A struct counts as the same in each of its revisions and layouts.
func sameParameters(x, y model.Signature) bool {
	stem := func(t model.Type) model.Type {
		name, _, _ := strings.Cut(t.Base(), "@")
		name, _ = model.SplitRevision(name)
		return t.WithBase(name)
	}
	return x.Result == y.Result && slices.EqualFunc(x.Params, y.Params, func(p, q model.Param) bool {
		return p.Name == q.Name && stem(p.Type) == stem(q.Type)
	})
}

// recentRevisions returns the latest forms of each name, in order of arrival.
func recentRevisions(h *model.History) map[string][]*model.FunctionHistory {
	revisions := map[string][]*model.FunctionHistory{}
	for _, f := range h.Functions {
		base, _ := model.SplitRevision(f.Symbol)
		if revisions[base] = append(revisions[base], f); len(revisions[base]) > maxSiblings {
			revisions[base] = revisions[base][1:]
		}
	}
	return revisions
}
