package collective_test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
)

//go:embed testdata/nccl1.id
var storedID string

func TestAnIDAsText(t *testing.T) {
	var want collective.ID
	for i := range want {
		want[i] = byte(2 * i)
	}
	text := strings.TrimSpace(storedID)
	written, err := want.MarshalText()
	require.NoError(t, err)
	assert.Equal(t, text, string(written))

	for _, good := range []string{text, "\ufeff" + text + "\r\n", " " + strings.ToUpper(text)} {
		var id collective.ID
		require.NoError(t, id.UnmarshalText([]byte(good)))
		assert.Equal(t, want, id)
	}
	bad := []string{"nccl2" + text[5:], strings.Replace(text, "0204", "0205", 1), text + "0", text + "\n" + text}
	for n := range len(text) {
		bad = append(bad, text[:n])
	}
	for _, text := range bad {
		id := collective.ID{7}
		require.ErrorIs(t, id.UnmarshalText([]byte(text)), core.ErrArgument, text)
		assert.Equal(t, collective.ID{7}, id)
	}
}
