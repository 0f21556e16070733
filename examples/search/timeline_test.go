package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheTimelineShowsASearch(t *testing.T) {
	s := start(t, randomVectors(1, 100), 3, time.Minute)
	for table := ""; !strings.Contains(table, "library  blas.Gemm") || !strings.Contains(table, "kernel  top[uint32] (index.go:"); {
		answer := make(chan string, 1)
		go func() { answer <- s.call("GET", "/debug/gpu/timeline?seconds=0.2&format=table", nil) }()
		for len(answer) == 0 {
			assert.Regexp(t, "^200 ", s.ask(randomVectors(2, 1)))
		}
		if table = <-answer; !assert.Regexp(t, "^200 total ms", table) || s.queries.Load() > 10_000 {
			t.Fatal(table)
		}
	}
}
