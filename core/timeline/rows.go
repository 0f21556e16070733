package timeline

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"time"
)

// With more goroutines than so many, those that were not active at the same time share a row. A service has one for each request.
const maxGoroutineRows = 32

// goroutineRows returns the row of each goroutine, counted from 0, and the rows' names.
func goroutineRows(entries []Entry) (rowOf map[uint64]int, names []string) {
	var ids []uint64 // by their first entries
	active := map[uint64]Interval{}
	for i := range entries {
		e := &entries[i]
		a, seen := active[e.Goroutine]
		if !seen {
			ids, a = append(ids, e.Goroutine), e.OnHost
		}
		active[e.Goroutine] = Interval{a.Start, max(a.End, e.OnHost.End)}
	}
	rowOf = map[uint64]int{}
	var rows freeAt
	for _, id := range ids {
		if a := active[id]; len(ids) > maxGoroutineRows && len(rows) > 0 && rows[0].time <= a.Start {
			rowOf[id], rows[0].time = rows[0].row, a.End
			names[rows[0].row] = "goroutines"
			heap.Fix(&rows, 0)
		} else {
			rowOf[id], names = len(names), append(names, fmt.Sprint("goroutine ", id))
			heap.Push(&rows, freeRow{rowOf[id], a.End})
		}
	}
	return rowOf, names
}

type freeRow struct {
	row  int
	time time.Duration
}

// freeAt is a heap of rows, by when they become free.
type freeAt []freeRow

func (f freeAt) Len() int           { return len(f) }
func (f freeAt) Less(i, j int) bool { return f[i].time < f[j].time }
func (f freeAt) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *freeAt) Push(x any)        { *f = append(*f, x.(freeRow)) }
func (f *freeAt) Pop() (x any) {
	x, *f = (*f)[len(*f)-1], (*f)[:len(*f)-1]
	return x
}

// slice is an entry as it is drawn, on the host or on the device.
type slice struct {
	Interval
	entry int
}

// Rounding can make work seem to begin so long before the end of what it follows.
const rounding = 100 * time.Nanosecond

// A row whose slices overlap in more ways than so many has them cut short, so that its cost stays in proportion.
const maxLanes = 256

// lanes splits a row's slices into lists in which any two are nested or apart, since a viewer drops others.
func lanes(row []slice) (lists [][]slice) {
	slices.SortStableFunc(row, func(a, b slice) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	var open [][]int // for each lane, the slices that are around its latest
	for _, s := range row {
		lane := 0
		for ; lane < len(lists); lane++ {
			around := open[lane]
			for len(around) > 0 {
				last := &lists[lane][around[len(around)-1]]
				if last.End >= s.End && last.End > s.Start || last.End > s.Start+rounding && lane < maxLanes-1 {
					break
				}
				last.End, around = min(last.End, s.Start), around[:len(around)-1]
			}
			if open[lane] = around; len(around) == 0 || lists[lane][around[len(around)-1]].End >= s.End {
				break
			}
		}
		if lane == len(lists) {
			lists, open = append(lists, nil), append(open, nil)
		}
		lists[lane], open[lane] = append(lists[lane], s), append(open[lane], len(lists[lane]))
	}
	return lists
}
