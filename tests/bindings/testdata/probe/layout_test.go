package probe

import (
	"hash/fnv"
	"math"
	"reflect"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/bindings/plan"
)

func TestLayoutsAndConstantsMatchC(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l *library) {
		address, err := symbolAddress(l.path, "mirror_facts")
		require.NoError(t, err)
		var facts func([]uint64)
		purego.RegisterFunc(&facts, address)
		values := make([]uint64, len(l.Facts))
		facts(values)

		counts := map[plan.FactKind]int{}
		for i, f := range l.Facts {
			want := values[i]
			if f.Kind == plan.Align && want > 8 {
				require.Contains(t, l.names, "New"+f.Go, "Go cannot align this type, so it needs a constructor")
				for range 50 {
					require.Zero(t, uint64(reflect.ValueOf(l.names["New"+f.Go]).Call(nil)[0].Pointer())%want)
				}
				want = 8
			}
			if have := l.measure(f); have != want {
				t.Errorf("the %s of %s %s is %d, and %s is %d", f.Kind, f.Go, f.Member, int64(have), f.C, int64(want))
			}
			counts[f.Kind]++
		}
		require.NotZero(t, counts[plan.Constant])
		assert.NotZero(t, counts[plan.Size])
		t.Log(counts)
	})
}

func (l *library) measure(f plan.Fact) uint64 {
	v := reflect.ValueOf(l.names[f.Go])
	if v.CanFloat() {
		return math.Float64bits(v.Float())
	}
	if f.Kind == plan.Constant {
		return v.Convert(reflect.TypeFor[uint64]()).Uint()
	}
	if f.Kind == plan.Initial {
		sum := fnv.New64a()
		sum.Write(memory(v.Call(nil)[0]))
		return sum.Sum64()
	}
	t, offset := v.Type().Elem(), uintptr(0)
	if f.Member != "" {
		record := reflect.New(t)
		if field, ok := t.FieldByName(f.Member); ok {
			t, offset = field.Type, field.Offset
		} else {
			member := record.MethodByName(f.Member).Call(nil)[0]
			t, offset = member.Type().Elem(), member.Pointer()-record.Pointer()
		}
	}
	return map[plan.FactKind]uint64{plan.Size: uint64(t.Size()), plan.Align: uint64(t.Align()), plan.Offset: uint64(offset)}[f.Kind]
}
