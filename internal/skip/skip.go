// Package skip ends a test that cannot run on this machine.
package skip

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

// Because skips a test for want of something, or fails it if CI is set, where a skip would go unseen.
// The skip is noted in the file that CUDAGEN_SKIPS names, which `make test` prints.
func Because(tb testing.TB, why string) {
	tb.Helper()
	if ci := os.Getenv("CI"); ci != "" && ci != "0" && !strings.EqualFold(ci, "false") {
		tb.Fatal(why + " (this is a failure because CI is set)")
	}
	if path := os.Getenv("CUDAGEN_SKIPS"); path != "" {
		skips, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			test, _, _ := strings.Cut(tb.Name(), "/")
			_, err = fmt.Fprintf(skips, "%s\t%s\n", why, test)
			err = errors.Join(err, skips.Close())
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	tb.Skip(why)
}
