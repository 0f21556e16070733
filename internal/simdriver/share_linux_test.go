package simdriver

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fileDescriptor = 1

func TestAnotherProcessSharesMemoryAndEvents(t *testing.T) {
	d := start(t)
	if os.Getenv("SIMDRIVER_IMPORTER") != "" {
		importAndWrite(t, d)
		return
	}
	child := again(t, "SIMDRIVER_IMPORTER=1")
	pool, stream := d.pool(poolProps{locationType: onDevice, handleTypes: fileDescriptor}), d.stream()
	d.own("cuMemFree_v2", d.get("cuMemAllocFromPoolAsync", 10, pool, stream))
	memory := d.own("cuMemFree_v2", d.get("cuMemAllocFromPoolAsync", 2, pool, stream))
	event := d.own("cuEventDestroy_v2", d.get("cuEventCreate", 6))
	d.ok("cuMemsetD8Async", memory, 1, 2, stream)
	d.ok("cuEventRecord", event, stream)
	tickets := make([]byte, 128)
	d.ok("cuMemPoolExportPointer", tickets, memory)
	d.ok("cuIpcGetEventHandle", tickets[64:], event)
	file := os.NewFile(uintptr(d.get("cuMemPoolExportToShareableHandle", pool, fileDescriptor, 0)), "pool")
	child.ExtraFiles, child.Stdin = []*os.File{file}, bytes.NewReader(tickets)
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NoError(t, file.Close())
	assert.Equal(t, []byte{1, 2}, d.read(stream, memory, 2))
}

func importAndWrite(t *testing.T, d *driver) {
	tickets, err := io.ReadAll(os.Stdin)
	require.NoError(t, err)
	type eventHandle struct{ A, B, C, D, E, F, G, H uint64 }
	var handle eventHandle
	_, err = binary.Decode(tickets[64:], binary.NativeEndian, &handle)
	require.NoError(t, err)
	var openEvent func(*uint64, eventHandle) int32
	purego.RegisterLibFunc(&openEvent, d.library, "cuIpcOpenEventHandle")
	event := new(uint64)
	require.Zero(t, openEvent(event, handle))
	d.ok("cuStreamWaitEvent", 0, d.own("cuEventDestroy_v2", *event), 0)

	pool := d.own("cuMemPoolDestroy", d.get("cuMemPoolImportFromShareableHandle", 3, fileDescriptor, 0))
	assert.Equal(t, pool, d.get("cuMemPoolImportFromShareableHandle", 3, fileDescriptor, 0))
	d.want(invalidValue, "cuMemAllocFromPoolAsync", new(uint64), 8, pool, 0)
	memory := d.own("cuMemFree_v2", d.get("cuMemPoolImportPointer", pool, tickets))
	tickets[9]++
	d.want(invalidValue, "cuMemPoolImportPointer", new(uint64), pool, tickets)
	d.ok("cuMemsetD8Async", memory+1, 2, 1, 0)
	assert.Equal(t, []byte{1, 2}, d.read(0, memory, 2))
}
