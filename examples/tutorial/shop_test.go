package main

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core/coretest"
)

func testShop(t *testing.T) *shop {
	s, err := openShop(coretest.Device(t), []int32{100, 250})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestQuotes(t *testing.T) {
	s := testShop(t)
	for _, c := range []struct {
		body, want string
		status     int
	}{
		{`[{"Product": 1, "Count": 2}, {"Product": 0, "Count": 3}]`, "[500,300]\n", 200},
		{`[{"Product": 7, "Count": 1}]`, "no such product\n", 400}, // the kernel panics
		{`[{"Product": 0, "Count": 1}]`, "[100]\n", 200},           // and the service goes on
	} {
		w := httptest.NewRecorder()
		s.ServeHTTP(w, httptest.NewRequest("POST", "/quote", strings.NewReader(c.body)))
		if w.Code != c.status || w.Body.String() != c.want {
			t.Errorf("%s: got %d %q", c.body, w.Code, w.Body)
		}
	}
}

func TestDeadline(t *testing.T) {
	s := testShop(t)
	stream, err := s.device.NewStream(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	coretest.Stall(t, stream) // as if it were behind a very long kernel

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.quote(ctx, stream, []item{{0, 1}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, and not the deadline's error", err)
	}
}
