// Package core is memory, streams and kernels on top of the generated driver bindings.
//
// Open a [Device], make a [Stream], and [Alloc] a [Buffer] from a [MemoryResource]: a [Pool], a [Cache] over one, or your own.
// Load or compile a [Module], and launch its [Kernel]s.
//
// docs/concepts.md explains streams, order, lifetime and failure.
//
// Every method may be called from any goroutine, except inside a host function, and none needs runtime.LockOSThread.
// Release is an explicit Close, in any order: an object lives on for as long as another depends on it, and closing twice does
// nothing. Options are a pointer to a struct, and nil means the defaults. Warnings go to log/slog.
//
// Misuse returns an error that matches [ErrClosed], [ErrArgument], [ErrRange], [ErrMismatch] or [ErrCapturing].
// What the driver or the device lacks matches [errors.ErrUnsupported], and the driver's own errors match its constants,
// such as [cuda.ErrOutOfMemory].
package core
