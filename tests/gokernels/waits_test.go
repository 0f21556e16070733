//go:build linux && amd64

package gokernels

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/tests/fixture"
)

// Each kernel runs as a thread of a launch in which another has panicked. The alarm ends the program if one does not end.
const afterAPanic = `
#include <initializer_list>
#include <unistd.h>
int main() {
  alarm(10);
  for (auto kernel : {%s}) {
    u64 flag = 1, record[8] = {1}, x[2] = {};
    if (!setjmp(go_ended)) kernel((char *)x, 2, {&flag, record, 1, 0});
  }
}`

func TestALoopThatOtherThreadsEndStopsAfterAPanic(t *testing.T) {
	t.Parallel()
	m := newModule(t, "waits")
	translation, err := m.translate()
	require.NoError(t, err)
	source, list := module{tb: t, dir: "testdata"}.read("host.h")+cpp.Prelude, ""
	for _, k := range translation.Kernels {
		assert.Equal(t, strings.HasPrefix(k.Text, "waits"), strings.Contains(k.Source, "go_has_panicked"), k.Text)
		source, list = source+k.Source, list+k.Symbol+", "
	}
	m.write("host.cc", source+fmt.Sprintf(afterAPanic, list))
	m.run(fixture.Tool(t, "g++"), "-std=c++17", "-w", "-o", "host", "host.cc")
	m.run("./host")
}
