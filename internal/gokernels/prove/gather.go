package prove

import (
	"slices"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
)

// maxGathered bounds how many indexes are held in registers at once.
const maxGathered = 16

// gather moves a block's checks up past its loads, in their order, so that they can share one branch and the loads can overlap.
// No check passes anything that another thread or the host could see.
func gather(b *ir.Block) {
	var done, checks, later []*ir.Value
	waiting := map[*ir.Value]bool{} // those of later
	flush := func() {
		done, checks, later = append(append(done, checks...), later...), nil, nil
		clear(waiting)
	}
	for _, v := range b.Values {
		switch {
		case v.Op == ir.Check && v.Args[0].Op != ir.Const:
			needed := map[*ir.Value]bool{}
			if len(checks) == 0 || len(checks) == maxGathered || !canComputeEarly(v.Args, waiting, needed) {
				flush()
			}
			later = slices.DeleteFunc(later, func(v *ir.Value) bool {
				if needed[v] {
					done, waiting[v] = append(done, v), false
				}
				return needed[v]
			})
			checks = append(checks, v)
		case v.HasEffect() && (v.Op != ir.Store || v.Args[0].Root().Op != ir.Local):
			flush()
			done = append(done, v)
		default:
			later, waiting[v] = append(later, v), true
		}
	}
	flush()
	b.Values = done
}

// canComputeEarly reports whether values are safe to compute before the checks that they now follow, and notes what that takes.
func canComputeEarly(values []*ir.Value, waiting, needed map[*ir.Value]bool) bool {
	for _, v := range values {
		if !waiting[v] || needed[v] {
			continue
		}
		divides := (v.Op == ir.Div || v.Op == ir.Rem) && v.Args[1].Op != ir.Const
		if needed[v] = true; !v.IsPure() || divides || v.Type.Kind == ir.Pointer || !canComputeEarly(v.Args, waiting, needed) {
			return false
		}
	}
	return true
}
