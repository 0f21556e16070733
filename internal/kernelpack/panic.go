package kernelpack

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var verb = regexp.MustCompile(`%.`)

// PanicMessage words the two numbers that a kernel in Go has reported. In its site's message %x and %y stand for them, and %u, %t,
// %f and %g for the first as a uint64, a bool, a float32 and a float64.
func PanicMessage(message string, x, y uint64) string {
	if int64(x) < 0 && strings.Contains(message, "%x") && strings.Contains(message, "%y") { // Go then leaves out the limit
		message, _, _ = strings.Cut(strings.ReplaceAll(message, "%y", ""), " with ")
	}
	return verb.ReplaceAllStringFunc(message, func(verb string) string {
		switch verb[1] {
		case 'x':
			return strconv.FormatInt(int64(x), 10)
		case 'y':
			return strconv.FormatInt(int64(y), 10)
		case 'u':
			return strconv.FormatUint(x, 10)
		case 't':
			return strconv.FormatBool(x != 0)
		case 'f':
			return fmt.Sprint(math.Float32frombits(uint32(x)))
		case 'g':
			return fmt.Sprint(math.Float64frombits(x))
		}
		return "%"
	})
}
