package bind

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLedgerOnlyGrows(t *testing.T) {
	const text = "# format 1\ncuB\tB\tfunc() error\n"
	a, b := Entry{"cuA", "A", "func() error"}, Entry{"cuB", "B", "func() error"}
	extended, err := Extend("api.txt", []byte(text), []Entry{a, b})
	require.NoError(t, err)
	assert.Equal(t, text+"cuA\tA\tfunc() error\n", string(extended))

	for _, test := range []struct {
		text    string
		current []Entry
		want    string
	}{
		{text, []Entry{a}, "api.txt: B (cuB) would vanish"},
		{text, []Entry{{"cuB", "B", "func(int32) error"}}, "api.txt: B (cuB) would change from `func() error` to `func(int32) error`"},
		{text, []Entry{{"cuB_v2", "B", "func() error"}}, "(cuB_v2)"},
		{"", nil, `api.txt:1: a ledger that this cudagen can read starts with "# format 1"`},
		{"# format 2\n", nil, "api.txt:1: "},
		{text + "cuC C func()\n", nil, "api.txt:3: a line holds a C name, a Go name and a declaration"},
	} {
		_, err := Extend("api.txt", []byte(test.text), test.current)
		assert.ErrorContains(t, err, test.want)
	}
}
