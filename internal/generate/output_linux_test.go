package generate

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/replace"
)

// edition returns an output for the working folder, and what the folder holds once it is written.
func edition(text string) (*Output, map[string]string) {
	output, want := &Output{dir: ".", files: map[string][]byte{}, ledgerPath: "api.txt", ledger: []byte(text)}, map[string]string{"api.txt": text}
	for _, name := range []string{"a", "b", "c", text} {
		output.files[name+".gen.go"], want[name+".gen.go"] = []byte(emit.Marker+text), emit.Marker+text
	}
	return output, want
}

// TestSignalledWriter is the process that is signalled. Its ledger is staged into a pipe, which holds it there.
func TestSignalledWriter(t *testing.T) {
	if os.Getenv("SIGNALLED_WRITER") == "" {
		t.Skip("another test runs this")
	}
	_, err := replace.Lock(".") // until the process ends
	require.NoError(t, err)
	output, _ := edition("new")
	changes, err := output.changes()
	require.NoError(t, err)
	changes["api.txt"] = make([]byte, 1<<20)
	require.NoError(t, syscall.Mkfifo(fmt.Sprintf(".api.txt.%d.tmp", os.Getpid()), 0o666))
	fmt.Println()
	require.ErrorIs(t, replace.Files(changes), replace.ErrInterrupted)
}

func pending(t *testing.T, pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	return !strings.Contains(string(status), "ShdPnd:\t0000000000000000") && strings.Contains(string(status), "ShdPnd:")
}

func TestAnInterruptedWriteIsWholeAndAKilledOneIsClearedAway(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Chdir(t.TempDir())
			old, wantOld := edition("old")
			require.NoError(t, old.Write())

			cmd := exec.Command(self, "-test.run=TestSignalledWriter")
			cmd.Env = append(os.Environ(), "SIGNALLED_WRITER=1")
			out, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			_, err = out.Read(make([]byte, 1))
			require.NoError(t, err)
			staged := fmt.Sprintf(".api.txt.%d.tmp", cmd.Process.Pid)
			pipe, err := os.Open(staged)
			require.NoError(t, err)
			defer pipe.Close()
			require.NoError(t, cmd.Process.Signal(signal))
			for signal == syscall.SIGTERM && pending(t, cmd.Process.Pid) {
				time.Sleep(time.Millisecond)
			}
			_, err = io.Copy(io.Discard, pipe)
			require.NoError(t, err)
			require.Equal(t, signal == syscall.SIGTERM, cmd.Wait() == nil)

			if signal == syscall.SIGTERM {
				_, wantNew := edition("new")
				require.NoError(t, os.Remove("api.txt")) // the pipe, moved into place
				delete(wantNew, "api.txt")
				assert.Equal(t, wantNew, contents(t))
				return
			}
			require.NoError(t, os.Remove(staged))
			for _, name := range []string{staged, fmt.Sprintf(".new.gen.go.%d.tmp", cmd.Process.Pid)} {
				require.NoError(t, os.WriteFile(name, nil, 0o666))
			}
			live := fmt.Sprintf(".a.gen.go.%d.tmp", os.Getppid()) // as when the dead process's id is in use again
			require.NoError(t, os.WriteFile(live, nil, 0o666))
			require.NoError(t, old.Write())
			assert.Equal(t, wantOld, contents(t))
		})
	}
}

func TestALedgerStaysALinkAndKeepsItsPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	target := filepath.Join(t.TempDir(), "shared.txt")
	require.NoError(t, os.WriteFile(target, []byte("old"), 0o600))
	require.NoError(t, os.Symlink(target, "api.txt"))
	output, want := edition("new")
	require.NoError(t, output.Write())
	assert.Equal(t, want, contents(t))
	link, err := os.Readlink("api.txt")
	require.NoError(t, err)
	assert.Equal(t, target, link)
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestRunsIntoOneFolderLeaveOneWholePackage(t *testing.T) {
	t.Chdir(t.TempDir())
	for round := range 20 {
		var runs sync.WaitGroup
		for i := range 6 {
			output, _ := edition(fmt.Sprintf("r%de%d", round, i))
			runs.Go(func() { assert.NoError(t, output.Write()) })
		}
		runs.Wait()
		have := contents(t)
		_, want := edition(have["api.txt"])
		require.Equal(t, want, have)
	}
}
