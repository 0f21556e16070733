package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextStaysTextInMarkdown(t *testing.T) {
	for _, test := range []struct{ text, prose, code string }{
		{"", "", ""},
		{"const int *p", `const int \*p`, "`const int *p`"},
		{"__init__", `\_\_init\_\_`, "`__init__`"},
		{"[a](b)", `\[a\](b)`, "`[a](b)`"},
		{"a|b", `a\|b`, `a\|b`},
		{"a`b", "a\\`b", "a\\`b"},
		{`a\`, `a\\`, `a\\`},
		{"<b>&amp;", `\<b\>\&amp;`, `\<b\>\&amp;`},
		{"a\n# b\t\x1b", "a\ufffd\\# b\ufffd\ufffd", "`a\ufffd# b\ufffd\ufffd`"},
		{"http://a WWW.b @c", `http\://a WWW\.b \@c`, "`http://a WWW.b @c`"},
	} {
		assert.Equal(t, test.prose, prose(test.text))
		assert.Equal(t, test.code, code(test.text))
	}
}
