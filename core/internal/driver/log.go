package driver

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// driverLog holds what the driver has logged and no error has claimed yet.
var driverLog struct {
	sync.Mutex
	listeners atomic.Int32
	messages  map[string][]string // by goroutine: the driver logs from inside the failing call
}

// logCallback is the one registration that every listener shares. Its lock is never taken inside a driver call.
var logCallback struct {
	sync.Mutex
	handle cuda.LogsCallbackHandle
}

// Listen collects the driver's log for [Explain], until stop is called.
func Listen() (stop func() error, err error) {
	if err := cuda.Init(0); err != nil {
		return nil, err
	}
	logCallback.Lock()
	defer logCallback.Unlock()
	if driverLog.listeners.Load() == 0 {
		logCallback.handle, err = cuda.LogsRegisterCallback(func(_ cuda.LogLevel, message string) { logged(strings.TrimSpace(message)) })
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, misuse.Errorf(errors.ErrUnsupported, "the driver has no log, so errors give only their code; run the program under compute-sanitizer for more (%v)", err)
	} else if err != nil {
		return nil, err
	}
	driverLog.listeners.Add(1)
	return sync.OnceValue(stopListening), nil
}

func stopListening() error {
	logCallback.Lock()
	defer logCallback.Unlock()
	if driverLog.listeners.Add(-1) > 0 {
		return nil
	}
	err := cuda.LogsUnregisterCallback(logCallback.handle)
	driverLog.Lock()
	defer driverLog.Unlock()
	driverLog.messages = nil
	return err
}

// goroutine identifies the calling goroutine. It is slow, and runs only around a failure.
func goroutine() string {
	var stack [40]byte
	id, _, _ := bytes.Cut(stack[:runtime.Stack(stack[:], false)], []byte("["))
	return string(id)
}

// endsCall reports whether a message is the one that the driver logs as a failing call returns.
func endsCall(message string) bool { return strings.HasPrefix(message, "Returning ") }

func logged(message string) {
	const maxGoroutines, maxMessages = 1024, 8 // failures of other code are never claimed
	id := goroutine()
	driverLog.Lock()
	defer driverLog.Unlock()
	if driverLog.messages == nil || len(driverLog.messages) > maxGoroutines {
		driverLog.messages = map[string][]string{}
	}
	list := driverLog.messages[id]
	if n := len(list); n == maxMessages || n > 0 && endsCall(list[n-1]) {
		list = nil
	}
	driverLog.messages[id] = append(list, message)
}

type explained struct {
	cause  error
	reason string
}

func (e *explained) Error() string { return e.cause.Error() + ": " + e.reason }
func (e *explained) Unwrap() error { return e.cause }

// Explain adds what the driver logged on this goroutine to the error of a call that has just failed.
func Explain(err error) error {
	if err == nil || driverLog.listeners.Load() == 0 {
		return err
	}
	failure, fromDriver := errors.AsType[*cuda.Error](err)
	if !fromDriver {
		return err
	}
	id := goroutine()
	driverLog.Lock()
	list := driverLog.messages[id]
	delete(driverLog.messages, id)
	driverLog.Unlock()
	if n := len(list); n > 0 && endsCall(list[n-1]) {
		if function, _, _ := strings.Cut(failure.Func, "_"); !strings.Contains(list[n-1], function) {
			return err // the messages are those of some other call
		}
		list = list[:n-1]
	}
	if len(list) == 0 {
		return err
	}
	return &explained{err, strings.Join(list, "; ")}
}
