package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnswersMayDifferOnlyWhereScoresTie(t *testing.T) {
	answer := func() (a []match) {
		for i, score := range [k]float64{9, 8, 8, 7, 6, 5, 4, 3, 2, 1} {
			a = append(a, match{i, score})
		}
		return a
	}
	for name, c := range map[string]struct {
		change func(a []match)
		want   bool
	}{
		"rounding":       {func(a []match) { a[0].Score += tie / 2 }, true},
		"a tie swapped":  {func(a []match) { a[1], a[2] = a[2], a[1] }, true},
		"a tie for last": {func(a []match) { a[k-1].Row = 99 }, true},
		"another score":  {func(a []match) { a[0].Score += 2 * tie }, false},
		"another row":    {func(a []match) { a[3].Row = 99 }, false},
		"rows swapped":   {func(a []match) { a[3].Row, a[4].Row = 4, 3 }, false},
	} {
		changed := answer()
		c.change(changed)
		assert.Equal(t, c.want, equivalent(changed, answer()), name)
	}
	assert.False(t, equivalent(nil, nil))
}
