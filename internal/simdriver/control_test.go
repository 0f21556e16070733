package simdriver

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultFiresOnceWithoutEffect(t *testing.T) {
	d := start(t)
	calls, total := d.Calls("cuMemAlloc_v2"), d.TotalCalls()
	d.StartTrace()
	d.Fail(Fault{Nth: 2, Code: outOfMemory, SpareThreadState: true})
	d.ok("cuCtxPushCurrent_v2", d.context)
	d.ok("cuCtxPopCurrent_v2", 0)
	d.want(outOfMemory, "cuMemAlloc_v2", new(uint64), 8)
	assert.Equal(t, []string{"cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuMemAlloc_v2"}, d.StopTrace())
	assert.Equal(t, calls+1, d.Calls("cuMemAlloc_v2"))
	assert.Equal(t, total+3, d.TotalCalls())
	symbol, fired := d.Disarm()
	assert.True(t, fired)
	assert.Equal(t, "cuMemAlloc_v2", symbol)

	d.Fail(Fault{Nth: 1, Symbol: "cuMemFree_v2", Code: invalidValue})
	d.memory(8)
	_, fired = d.Disarm()
	assert.False(t, fired)
	assert.EqualValues(t, 8, d.Live().AllocatedBytes)
}

func TestMisuseIsRecorded(t *testing.T) {
	for want, misuse := range map[string]func(d *driver){
		"stale event handle": func(d *driver) {
			event := d.get("cuEventCreate", 0)
			d.ok("cuEventDestroy_v2", event)
			d.want(invalidHandle, "cuEventQuery", event)
		},
		"double free": func(d *driver) {
			memory := d.get("cuMemAlloc_v2", 8)
			d.ok("cuMemFree_v2", memory)
			d.want(invalidValue, "cuMemFree_v2", memory)
		},
		"freed or not yet allocated": func(d *driver) {
			user, owner := d.stream(), d.stream()
			memory := d.get("cuMemAllocAsync", 8, owner)
			defer d.stall(user)()
			d.ok("cuMemsetD8Async", memory, 0, 8, user)
			d.ok("cuMemFreeAsync", memory, owner)
			d.ok("cuStreamSynchronize", owner)
		},
		"inside a host function": func(d *driver) {
			d.ok("cuLaunchHostFunc", 0, hostFunction(func() { d.call("cuStreamQuery", 0) }), 0)
		},
	} {
		t.Run(want, func(t *testing.T) {
			d := start(t)
			misuse(d)
			d.ok("cuCtxSynchronize")
			violations := d.Violations()
			require.Len(t, violations, 1)
			assert.Contains(t, violations[0], want)
		})
	}
}

func TestOverriddenAttributeDisablesItsFeature(t *testing.T) {
	d := start(t)
	const poolsSupported = 115
	require.NoError(t, d.OverrideAttribute(0, poolsSupported, 0))
	d.want(notSupported, "cuDeviceGetDefaultMemPool", new(uint64), 0)
	d.ClearOverrides()
	assert.EqualValues(t, 1, d.get("cuDeviceGetAttribute", poolsSupported, 0))
	assert.Error(t, d.OverrideAttribute(2, poolsSupported, 0))
}

func TestLogGivesTheReasonInsideTheCall(t *testing.T) {
	d := start(t)
	var messages int
	var handle uint64
	d.ok("cuLogsRegisterCallback", purego.NewCallback(func(_, _, _, _ uintptr) uintptr { messages++; return 0 }), 0, &handle)
	d.own("cuLogsUnregisterCallback", handle)
	position := uint32(d.get("cuLogsCurrent", 0))
	d.want(invalidValue, "cuMemsetD8Async", 0, 0, 1, 0)
	assert.Equal(t, 2, messages)
	text, size := make([]byte, 200), uint64(200)
	d.ok("cuLogsDumpToMemory", &position, text, &size, 0)
	assert.Equal(t, "cuMemsetD8Async: the address is null\nReturning 1 from cuMemsetD8Async\n", string(text[:size]))
}

// again prepares to run the current test in a process of its own.
func again(t *testing.T, env ...string) *exec.Cmd {
	if runtime.GOARCH != "amd64" {
		t.Skip("an emulated test cannot start its own binary")
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), LibraryEnv+"="+Build(t)), env...)
	return cmd
}

func TestOldDriverLacksWhatCameLater(t *testing.T) {
	if os.Getenv(VersionEnv) != "12000" {
		out, err := again(t, VersionEnv+"=12000").CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	d := start(t)
	assert.EqualValues(t, 12000, d.get("cuDriverGetVersion"))
	d.want(invalidValue, "cuMemPoolCreate", new(uint64), &poolProps{allocType: 1, locationType: onNUMANode})
	pool := d.pool(poolProps{locationType: onDevice, maxSize: 32 * mib})
	d.ok("cuMemFreeAsync", d.get("cuMemAllocFromPoolAsync", 64*mib, pool, 0), 0)
	d.want(notSupported, "cuLogsCurrent", new(uint32), 0)
	assert.Equal(t, []string{"cuLogsCurrent: needs version 12090, the driver is 12000"}, d.Violations())
}
