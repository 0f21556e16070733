package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestTheQuery(t *testing.T) {
	const rows = "shop,quantity,cents\r\n9,1,300\r\n4,100,100\r\n2,2,150\r\n7,1,200\r\n7,3,101\r\n"
	for content, want := range map[string]string{
		rows:                  "shop 7: 503 cents\nshop 2: 300 cents\nok: the CPU agrees\n",
		"shop,quantity,cents": "ok: the CPU agrees\n",
	} {
		sales, err := readSales([]byte(content))
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, report(t.Context(), &out, coretest.Device(t), sales, 100, 2))
		assert.Equal(t, want, out.String())
	}
}

func TestAFailureIsAnErrorAndLeaksNothing(t *testing.T) {
	sales, err := readSales(sample)
	require.NoError(t, err)
	device := coretest.Device(t)
	coretest.FailNextAlloc(t, device)
	_, err = bestShops(t.Context(), device, sales, 0, 5)
	require.ErrorIs(t, err, cuda.ErrOutOfMemory)
}

func TestBadFilesAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		"":                               "must start with the line",
		"shop,quantity,cents\n1,2":       "line 2: wrong number of fields",
		"shop,quantity,cents\n\n1,2,3.5": `line 3: the cents is "3.5"`,
	} {
		_, err := readSales([]byte(content))
		require.ErrorContains(t, err, want)
	}
}
