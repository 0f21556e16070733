package refused

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"

	"user/lib"
)

//cudagen:kernel
func heap(t gpu.Thread, x []int, n int) {
	x[0] = len(make([]int, n)) // want make needs a heap
	x[1] = make([]int, 4)[n]   // want make needs a heap
	x[2] = len(lib.Grow(x))
	x[3] = map[int]int{1: 2}[n] // want no maps
}

type shape interface{ area() int }

type square int

func (s square) area() int { return int(s * s) }

//cudagen:kernel
func runtimeSupport(t gpu.Thread, x []int) {
	x[0] = shape(square(x[0])).area()        // want no interfaces; use a type parameter
	x[1] = <-make(chan int)                  // want no channels
	go func() {}()                           // want cannot start goroutines
	defer func() {}()                        // want cannot defer
	x[2] = *(*int)(unsafe.Pointer(&x[3]))    // want cannot use package unsafe
	fmt.Println(x[0])                        // want print with gpu.Printf|no interfaces
	println(x[0])                            // want prints with gpu.Printf
	new(sync.Mutex).Lock()                   // want package sync does not run on a GPU
	x[4] = int(time.Now().Unix())            // want in Now, at time/time.go
	slices.Sort(x)                           // want in Sort, at slices/.* calls itself
	gpu.Printf("%b", x[0])                   // want cannot print a int with %b
	gpu.Printf("%d %d", x[0])                // want no operand for %d
	gpu.Shared[[2]*int](t)[0] = nil          // want threads cannot share a \[2\]\*int
	_ = gpu.Run(gpu.Dim3{}, gpu.Dim3{}, nil) // want no interfaces
	panic(errors.New("no"))                  // want no interfaces|can panic with a constant string
}

//cudagen:kernel
func deferredInALoop(t gpu.Thread, x []int) {
	for i := range t.Each(len(x)) {
		defer func() { x[i] = 1 }() // want cannot defer
	}
}

//cudagen:kernel
func text(t gpu.Thread, x []byte) {
	x[0] = byte(len(string(x))) // want strings must be constants
}

//cudagen:kernel
func varyingText(t gpu.Thread, x []byte) {
	s := "a"
	if x[0] > 0 {
		s = "bc"
	}
	x[0] = s[0] // want strings must be constants
}

func even(n int) bool { return n == 0 || odd(n-1) }

func odd(n int) bool { return n != 0 && even(n-1) } // want even calls itself

//cudagen:kernel
func recursion(t gpu.Thread, x []bool) {
	x[0] = even(len(x))
	var fib func(int) int
	fib = func(n int) int {
		if n < 2 {
			return n
		}
		return fib(n-1) + fib(n-2) // want calls itself
	}
	x[1] = fib(len(x)) > 3
}

//cudagen:kernel
func unknownTarget(t gpu.Thread, x []int) {
	f := func(int) int { return 1 }
	if x[0] > 0 {
		f = func(int) int { return 2 }
	}
	x[0] = f(1) // want not known when generating
}

//cudagen:kernel
func changedTarget(t gpu.Thread, x []int) {
	var each func(func())
	each = func(body func()) { body() }
	for range x {
		each(func() { each = func(func()) {} }) // want not known when generating
	}
}

func address() *int { return new(int) } // want keep a variable that is made here past its round

//cudagen:kernel
func escapes(t gpu.Thread, x []int) {
	var last *int
	var all [40]*int
	var window []int
	for i := range x {
		v := x[i] // want may keep v past its round of the loop
		if last != nil {
			x[i] = *last
		}
		last = &v
		all[i] = address()
		var pair [2]int // want may keep pair past its round
		x[i] += len(window) + window[0]
		window = pair[:]
	}
	for i := 0; i < len(x); i++ { // want may keep i past its round
		all[i] = &i
	}
	for i := range t.Each(len(x)) { // want may keep i past its round
		all[i] = &i
	}
	x[0] = *all[x[1]]
}

var (
	count    int
	computed = len(time.Local.String())
	table    = [4]int{1, 2}
	lent     = []int{1, 2}
	names    = [2]string{"a", "b"}
	tested   = 4
	sum      total
)

var tuned = 1

var rows [2][2]int

func row() []int { return rows[1][:] } // want variable rows may be changed

type total struct{ n int }

func (t *total) add() { t.n++ }

func host() {
	count++
	lib.Limit = 2
	clear(lent)
	sum.add()
	row()[0] = 1
}

//cudagen:kernel
func variables(t gpu.Thread, x []int) {
	x[0] = count            // want variable count may be changed at .*kernels.go
	x[1] = computed         // want variable computed does not start as a constant
	x[2] = lib.Limit        // want variable Limit is exported
	x[3] = lent[0]          // want variable lent may be changed
	x[4] = len(names[x[0]]) // want variable names holds more than numbers
	x[5] = tested           // want variable tested may be changed at .*kernels_test.go
	x[6] = sum.n            // want variable sum may be changed
	x[7] = row()[0]
	x[8] = tuned      // want variable tuned may be changed at .*fast.go
	copy(table[:], x) // want may change the variable table
}

var visited, wrapped, chained, stored, private [4]int

var aliased total

type alias = total

func (t *alias) reset() { t.n = 1 }

func visit(f func(*int)) { f(&visited[0]) } // want variable visited may be changed

type view struct{ s []int }

func wrap() view { return view{wrapped[:]} } // want variable wrapped may be changed

func inner() []int { return chained[:] } // want variable chained may be changed

func outer() []int { return inner() }

func (v *view) open() { v.s = stored[:] } // want variable stored may be changed

// The host does not call peek, and gets no address from each.
func (view) peek() []int { return private[:] }

func each(f func(int)) { f(view{}.peek()[0]) }

func lend() {
	visit(func(p *int) { *p = 1 })
	wrap().s[0], outer()[0] = 1, 1
	new(view).open()
	aliased.reset()
	each(func(int) {})
}

var relu = func(v int) int { return max(v, 0) }

//cudagen:kernel
func lentTables(t gpu.Thread, x []int) {
	var v view
	v.open()
	visit(func(p *int) { x[0] = *p })
	each(func(n int) { x[1] = n + wrap().s[0] + outer()[0] + v.s[0] })
	x[2] = aliased.n  // want variable aliased may be changed
	x[3] = relu(x[3]) // want relu could be set to any function; declare it with func
}

var branched, passed, kept, returned, captured, viaType, exported, searched [4]int

var leaked []int

func set(s []int, on bool) {
	if on {
		s[0] = 1
	}
}

func (view) typed() []int { return viaType[:] } // want variable viaType may be changed

func result() []int { return returned[:] } // want variable returned may be changed

// Exported can be called by a package that is not seen.
func Exported() []int { return exported[:] } // want variable exported may be changed

// tune changes tables only for the host.
func tune[T interface{ typed() []int }](v T, on bool) int {
	p := &branched
	set(passed[:], on)                          // want variable passed may be changed
	k, r, typed := kept[:], result(), v.typed() // want variable kept may be changed
	c := captured[:]                            // want variable captured may be changed
	if on {
		p[0], leaked, typed[0] = 1, k, 1
		clear(r)
		func() { c[0]++ }()
	}
	s := searched[:] // it is only read
	for _, v := range slices.All(s) {
		k = k[:min(v, s[0])]
	}
	return p[0] + slices.Index(s[1:], k[0]) + slices.Max(s) + int(gpu.Reinterpret[int8](s)[0]) // want variable branched may be changed
}

func retune() { tune(view{}, true) }

//cudagen:kernel
func sharedWithTheHost(t gpu.Thread, x []int) { x[0] = tune(view{}, false) + Exported()[0] }

//cudagen:kernel
func noThread(x []int) {} // want first parameter is a gpu.Thread

//cudagen:kernel
func returns(t gpu.Thread) int { return 1 } // want returns nothing

//cudagen:kernel
func pointers(t gpu.Thread, p *int, rows [][]int, h lib.Hidden) {} // want parameter p is or has a \*int.*parameter rows has elements of type \[\]int.*field x a launch cannot set

//cudagen:kernel
func wide(t gpu.Thread, x [600]int) {} // want take 4800 bytes, and the limit is 4064

//cudagen:kernel
func muchShared(t gpu.Thread) { gpu.Shared[[7000]int](t)[0] = 1 } // want take 56000 bytes, and the limit is 49152

//cudagen:kernel
func muchLocal(t gpu.Thread, x []int) { // want the limit is 262144
	var large [1 << 30]int
	large[x[0]] = 1
	x[0] = large[x[1]]
}

//cudagen:kernel
func twoEntries(t gpu.Thread, x []int) { // want jumps into a loop
	if x[0] > 0 {
		goto second
	}
first:
	x[1]++
second:
	if x[1] < 9 {
		goto first
	}
}

//cudagen:kernel [half.Float16] [float32]
func halves[T half.Float16 | float32](t gpu.Thread, x []T, y []half.BFloat16) {
	x[0] += x[1]            // want a 16-bit float is an integer
	y[0] = max(y[1], y[2])  // want a 16-bit float is an integer
	y[1] = -y[1]            // want a 16-bit float is an integer
	f := float32(x[0])      // want a 16-bit float is an integer
	y[2] = half.BFloat16(f) // want a 16-bit float is an integer
	x[1], y[3] = T(x[2]), half.ToBFloat16(y[4].Float32())^half.BFloat16(uint16(y[5]))
}
