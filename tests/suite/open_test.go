//go:build linux || windows

package suite

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestParseUUID(t *testing.T) {
	const digits = "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9"
	want := core.UUID{0x0a, 0x1b, 0x2c, 0x3d, 0x4e, 0x5f, 0x60, 0x71, 0x82, 0x93, 0xa4, 0xb5, 0xc6, 0xd7, 0xe8, 0xf9}
	for _, text := range []string{"GPU-" + digits, "MIG-" + digits, digits, strings.ToUpper(digits), " gpu-" + digits + "\r\n"} {
		assert.Equal(t, want, must(core.ParseUUID(text))(t), text)
	}
	for _, text := range []string{
		"", "0", "all", "GPU-", "GPU-0a1b2c3d", digits + "00", digits[:35] + "g", "GPU-MIG-" + digits, digits + "," + digits,
		strings.ReplaceAll(digits, "-", ""), "0a1b2c3d4e-5f-6071-8293-a4b5c6d7e8f9",
	} {
		assert.ErrorIs(t, errOf(core.ParseUUID(text)), core.ErrArgument, text)
	}
}

// A MarshalText or UnmarshalText method of UUID would change these.
func TestAUUIDIsTextInJSONAndWhatWasStoredStillReads(t *testing.T) {
	info := core.DeviceInfo{Ordinal: 1, Name: "H100", UUID: core.UUID{0: 7, 15: 255}, TotalMemory: 80, Major: 9}
	const text = `{"Ordinal":1,"Name":"H100","UUID":[7,0,0,0,0,0,0,0,0,0,0,0,0,0,0,255],"TotalMemory":80,"Major":9,"Minor":0}`
	written := must(json.Marshal(info))(t)
	assert.Contains(t, string(written), `"UUID":"GPU-07000000-0000-0000-0000-0000000000ff"`)
	var fromJSON, fromText, fromGob core.DeviceInfo
	require.NoError(t, errors.Join(json.Unmarshal([]byte(text), &fromJSON), json.Unmarshal(written, &fromText)))
	for _, bad := range []string{`"GPU-07"`, `[1,2]`, `[256,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]`, `7`} {
		require.ErrorIs(t, json.Unmarshal([]byte(bad), &fromJSON.UUID), core.ErrArgument, bad)
	}

	var stored struct {
		Ordinal, Major, Minor int
		Name                  string
		UUID                  [16]byte
		TotalMemory           uint64
	}
	var there, back bytes.Buffer
	require.NoError(t, errors.Join(gob.NewEncoder(&there).Encode(info), gob.NewDecoder(&there).Decode(&stored)))
	require.NoError(t, errors.Join(gob.NewEncoder(&back).Encode(stored), gob.NewDecoder(&back).Decode(&fromGob)))
	assert.Equal(t, []core.DeviceInfo{info, info, info}, []core.DeviceInfo{fromJSON, fromText, fromGob})
}

func TestADeviceOpensByItsUUIDAndItsPCIAddress(t *testing.T) {
	watchLeaks(t)
	devices := must(core.Devices())(t)
	require.NotEmpty(t, devices)
	for _, info := range devices[:min(len(devices), 2)] {
		d := keep(core.OpenDeviceByUUID(must(core.ParseUUID(info.UUID.String()))(t)))(t)
		assert.Equal(t, info, d.Info())
		address := must(cuda.DeviceGetPCIBusID(d.Handle()))(t)
		for _, spelling := range []string{address, "0000" + address + "\n", strings.ToLower(address), strings.TrimPrefix(address, "0000:")} {
			assert.Equal(t, info, keep(core.OpenDeviceByPCI(spelling))(t).Info(), spelling)
		}
	}

	for _, err := range []error{errOf(core.OpenDeviceByUUID(core.UUID{1})), errOf(core.OpenDeviceByPCI("7777:01:00.0"))} {
		require.ErrorIs(t, err, core.ErrRange)
		require.ErrorContains(t, err, devices[0].UUID.String()+" at ")
	}
	for _, address := range []string{"", "0", "18:00", "0:0:18:00.0", "0000:18:00.0x", "0000: 18:00.0", "-1:18:00.0", "18:00.0\x00"} {
		assert.ErrorIs(t, errOf(core.OpenDeviceByPCI(address)), core.ErrArgument, address)
	}
}
