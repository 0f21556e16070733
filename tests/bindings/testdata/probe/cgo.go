package probe

// static int twice(int n) { return 2 * n; }
import "C"

// Where cgo is enabled, the probe is a program that uses it.
func init() {
	if C.twice(21) != 42 {
		panic("cgo does not work beside the bindings")
	}
}
