package speed

/*
#cgo noescape marked
#cgo nocallback marked

static int (*get)(int *);
static void use(unsigned long address) { get = (int (*)(int *))address; }
static int plain(int *version) { return get(version); }
static int marked(int *version) { return get(version); }
*/
import "C"

// The driver is not there to link against, so C jumps to it through a pointer, as it would through the linker's table.
func useInCgo(address uintptr) { C.use(C.ulong(address)) }

func plainCgo() (version int32, ok bool) {
	var out C.int
	result := C.plain(&out)
	return int32(out), result == 0
}

// markedCgo crashes if the driver calls back, as it does in a call that fails while a log callback is registered.
func markedCgo() (version int32, ok bool) {
	var out C.int
	result := C.marked(&out)
	return int32(out), result == 0
}
