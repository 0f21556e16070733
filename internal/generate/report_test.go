package generate

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/internal/bind"
)

func TestAWholeUnreviewedLibraryDoesNotBuryTheReport(t *testing.T) {
	for count, lines := range map[int]int{maxAdvice: maxAdvice + 3, maxAdvice + 1: 4} {
		var out strings.Builder
		report(&out, &bind.Package{Unreviewed: slices.Repeat([]string{"advice"}, count), Warnings: []string{"a warning"}}, nil)
		assert.Equal(t, lines, strings.Count(out.String(), "\n"))
		assert.Contains(t, out.String(), "a warning")
	}
}
