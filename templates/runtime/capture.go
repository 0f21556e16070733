package bindings

import "unsafe"

// These are declared apart from the wrappers so that they do not depend on names or overrides. All are older than 12.0.
var (
	captureInfo       = proc{Library: &library, Symbol: "cuStreamGetCaptureInfo_v2", Refs: 0b1010}
	userObjectCreate  = proc{Library: &library, Symbol: "cuUserObjectCreate", Refs: 0b1}
	userObjectRelease = proc{Library: &library, Symbol: "cuUserObjectRelease"}
	graphRetain       = proc{Library: &library, Symbol: "cuGraphRetainUserObject"}
	releaseEntry      entry
)

// releaseAfterStream releases c when it has run. On a stream that is being captured it becomes a node that runs on every
// launch, so it is released with the graph and the last executable made from that.
func (c Callback) releaseAfterStream(stream word) error {
	const active, noDestructorSync, move = 1, 1, 1
	var frame struct{ status, graph, object word }
	p, size := unsafe.Pointer(&frame), unsafe.Sizeof(frame)

	// Without an answer there is no launch: a captured function that was released on its first run would miss the others.
	err := captureInfo.Call(p, size, stream, at(unsafe.Offsetof(frame.status)), 0, at(unsafe.Offsetof(frame.graph)), 0, 0)
	if err != nil {
		c.Release()
		return err
	}
	if frame.status != active {
		c.releaseOnRun()
		return nil
	}
	destroy := entryOf(&releaseEntry, func(data uintptr) uintptr {
		Callback{Data: data}.Release()
		return 0
	})
	if err = userObjectCreate.Call(p, size, at(unsafe.Offsetof(frame.object)), word(c.Data), word(destroy), 1, noDestructorSync); err == nil {
		if err = graphRetain.Call(nil, 0, frame.graph, frame.object, 1, move); err != nil {
			_ = userObjectRelease.Call(nil, 0, frame.object, 1)
		}
	}
	if err != nil {
		c.Release()
	}
	return err
}
