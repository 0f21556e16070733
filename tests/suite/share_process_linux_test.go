package suite

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/ipc"
)

// roleEnv tells a process that the suite has started which part of the test it plays.
const roleEnv = "CUDAGEN_ROLE"

// inRole returns a command that runs the current test again in a role. It is killed if it takes too long.
func inRole(t *testing.T, role string) *exec.Cmd {
	cmd := self(t, "-test.v", "-test.timeout=60s", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	if dir := flag.Lookup("test.gocoverdir").Value.String(); dir != "" {
		cmd.Args = append(cmd.Args, "-test.gocoverdir="+dir)
	}
	cmd.Env = append(cmd.Env, roleEnv+"="+role, "GORACE=atexit_sleep_ms=0")
	cmd.Stdout = new(bytes.Buffer)
	cmd.Stderr, cmd.WaitDelay = cmd.Stdout, time.Second
	return cmd
}

const lastWords = "this process now kills itself"

// finishRole waits for a command from inRole, and takes on its outcome.
func finishRole(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	err := cmd.Wait()
	switch out := fmt.Sprint(cmd.Stdout); {
	case strings.Contains(out, lastWords):
		require.ErrorContains(t, err, "killed", out)
	case err == nil && strings.Contains(out, "--- SKIP"):
		t.Skip(out)
	default:
		require.NoError(t, err, out)
		assert.Contains(t, out, "--- PASS: "+t.Name())
	}
}

// party is one of two processes that share memory.
type party struct {
	*rig
	t    *testing.T
	ctx  context.Context
	conn *net.UnixConn
}

// betweenProcesses runs each function in a process of its own, so that neither a crash nor a hang takes the suite along.
func betweenProcesses(t *testing.T, exporter, importer func(*testing.T, party)) {
	roles := map[string]func(*testing.T, party){"exporter": exporter, "importer": importer}
	if play := roles[os.Getenv(roleEnv)]; play != nil {
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		conn := keep(net.FileConn(keep(os.NewFile(3, "socket"), nil)(t)))(t)
		play(t, party{newRig(t), t, ctx, conn.(*net.UnixConn)})
		return
	}
	loadDriver(t)
	fds := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))(t)
	for i, role := range []string{"exporter", "importer"} {
		cmd, end := inRole(t, role), os.NewFile(uintptr(fds[i]), "socket")
		cmd.ExtraFiles = []*os.File{end}
		require.NoError(t, errors.Join(cmd.Start(), end.Close()))
		defer finishRole(t, cmd)
	}
}

func sharedPoolOptions(kind core.MemoryKind) *core.PoolOptions {
	options := capped(kind, 64<<20)
	options.Shared = true
	return options
}

// offerPool makes a shared pool and sends it.
func (p party) offerPool(kind core.MemoryKind) *core.Pool {
	p.t.Helper()
	pool := keep(p.device.NewPool(sharedPoolOptions(kind)))(p.t)
	descriptor, file, err := pool.Export()
	require.NoError(p.t, err)
	require.NoError(p.t, errors.Join(ipc.Send(p.ctx, p.conn, descriptor, file), file.Close()))
	return pool
}

// offer sends a buffer or an event.
func (p party) offer(object interface {
	Export() (core.Descriptor, error)
}) {
	p.t.Helper()
	require.NoError(p.t, ipc.Send(p.ctx, p.conn, must(object.Export())(p.t), nil))
}

func (p party) receiveFile() (core.Descriptor, *os.File) {
	p.t.Helper()
	descriptor, file, err := ipc.Receive(p.ctx, p.conn)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = file.Close() }) // it may be nil, or closed
	return descriptor, file
}

func (p party) receive() core.Descriptor {
	p.t.Helper()
	descriptor, _ := p.receiveFile()
	return descriptor
}

func (p party) importPool() *core.Pool {
	p.t.Helper()
	return keep(p.device.ImportPool(p.receiveFile()))(p.t)
}

func (p party) importBuffer(pool *core.Pool, descriptor core.Descriptor) core.Buffer[uint32] {
	p.t.Helper()
	return keep(core.Import[uint32](pool, p.stream, descriptor))(p.t)
}

// meet returns once the other process has called it too.
func (p party) meet() {
	p.t.Helper()
	must(p.conn.Write([]byte{0}))(p.t)
	must(p.conn.Read(make([]byte, 1)))(p.t)
}

// outlive returns once the other process has gone.
func (p party) outlive() {
	p.t.Helper()
	_, _, err := ipc.Receive(p.ctx, p.conn)
	require.ErrorIs(p.t, err, io.EOF)
}

func (p party) die() {
	require.False(p.t, p.t.Failed())
	fmt.Println(lastWords)
	require.NoError(p.t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	<-p.ctx.Done()
}
