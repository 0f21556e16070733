package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cudagen/cudagen/core"
)

const maxSeconds = 3600

// Handler records the devices for each request, and answers with the trace. The parameter seconds says for how long: 1 by default,
// and an hour at most. With format=table the answer is the table. While a device is being recorded it answers 409 Conflict.
//
// Like the handlers of net/http/pprof, it shows the program's functions and files to whoever can reach it.
func Handler(options *Options, devices ...*core.Device) http.Handler {
	if devices = slices.Clone(devices); options != nil {
		options = new(*options)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		seconds, err := strconv.ParseFloat(cmp.Or(r.FormValue("seconds"), "1"), 64)
		format := cmp.Or(r.FormValue("format"), "trace")
		if inRange := seconds > 0 && seconds <= maxSeconds; err != nil || !inRange {
			http.Error(w, fmt.Sprintf("seconds must be a number above 0, and at most %d", maxSeconds), http.StatusBadRequest)
			return
		} else if format != "trace" && format != "table" {
			http.Error(w, "format must be trace or table", http.StatusBadRequest)
			return
		}
		length := time.Duration(seconds * float64(time.Second))
		if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + server.WriteTimeout)) // a wrapped writer may not allow it
		}

		recording, err := Start(options, devices...)
		if errors.Is(err, ErrBusy) {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), length)
		defer cancel()
		<-ctx.Done()
		t := recording.Stop()
		if format == "table" {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_ = t.WriteTable(w) // it fails only if the client has gone
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Disposition", `attachment; filename="trace.json"`)
		_ = t.WriteTrace(w)
	})
}
