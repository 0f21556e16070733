//go:build linux

package python

import (
	"bufio"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
)

var example = flag.String("example", "", "the `folder` with square.py and libsquare.so; by default they are built from examples/python")

var (
	//go:embed dlpack_test.py
	dlpackScript string
	//go:embed ipc.py
	ipcScript string
)

func python(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if coretest.Simulated() {
		t.Skip("this needs a GPU, PyTorch and CuPy")
	}
	t.Parallel()
	return exec.CommandContext(t.Context(), "python3", args...)
}

func TestDLPack(t *testing.T) {
	for _, cases := range []string{"PyTorch", "PyTorchDefaultStream", "CuPy"} {
		t.Run(cases, func(t *testing.T) {
			cmd := python(t, "-X", "faulthandler", "-c", dlpackScript, cases)
			if cmd.Dir = *example; cmd.Dir == "" {
				cmd.Dir = t.TempDir()
				require.NoError(t, os.CopyFS(cmd.Dir, os.DirFS("../../examples/python")))
				out, err := exec.Command("go", "build", "-buildmode=c-shared", "-o", filepath.Join(cmd.Dir, "libsquare.so"), "../../examples/python").CombinedOutput()
				require.NoError(t, err, "%s", out)
			}
			cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
			require.NoError(t, cmd.Run())
		})
	}
}

func TestIPCHandles(t *testing.T) {
	for _, library := range []string{"CuPy", "PyTorch"} {
		t.Run(library, func(t *testing.T) {
			cmd := python(t, "-c", ipcScript, library)
			cmd.Stderr = t.Output()
			send, err := cmd.StdinPipe()
			require.NoError(t, err)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			receive := bufio.NewReader(stdout)
			require.NoError(t, cmd.Start())
			defer func() { assert.NoError(t, cmd.Wait()) }()
			defer send.Close()

			d := coretest.Device(t)
			s, host := d.DefaultStream(), []int32{1, 2, 3, 4, 5, 6}
			ours, err := core.Alloc[int32](d.PlainResource(core.DeviceMemory), s, len(host))
			require.NoError(t, err)
			defer ours.Close()
			require.NoError(t, ours.Upload(s, host))
			view, err := ours.Slice(2, 5)
			require.NoError(t, err)
			h, err := view.ExportIPC()
			require.NoError(t, err)
			fmt.Fprintf(send, "%x %d %d\n", h.Handle, h.Offset, h.Size)

			var handle []byte
			_, err = fmt.Fscanf(receive, "%x %d %d\n", &handle, &h.Offset, &h.Size)
			require.NoError(t, err)
			require.NoError(t, ours.Download(s, host))
			assert.Equal(t, []int32{1, 2, 6, 8, 10, 6}, host, "Python doubles the view")

			h.Handle = [64]byte(handle)
			theirs, err := core.ImportIPC[int32](s, h)
			require.NoError(t, err)
			require.NoError(t, theirs.Download(s, host))
			assert.Equal(t, []int32{4, 5, 6, 7, 8, 9}, host)
			require.NoError(t, theirs.Fill(s, -7))
			require.NoError(t, theirs.Close())
			fmt.Fprintln(send)
			line, err := receive.ReadString('\n')
			require.NoError(t, err)
			assert.Equal(t, "-7 -7 -7 -7 -7 -7", strings.TrimSpace(line), "Close waits for the fill")
		})
	}
}
