package core

import (
	"errors"
	"fmt"
	"io"
)

// UploadFrom fills the buffer with the next [Buffer.Size] bytes of r, and returns how many it has read. They pass through
// pinned staging memory, so a file of any size needs no copy in Go's heap. If r ends early, the error matches
// [io.ErrUnexpectedEOF] and the buffer starts with what there was.
func (b Buffer[T]) UploadFrom(s *Stream, r io.Reader) (int64, error) {
	if r == nil {
		return 0, errNil("reader")
	}
	return s.stream(b.r, up, func(part []byte) (int, error) {
		n, err := io.ReadFull(countedReader{r}, part)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	})
}

// countedReader refuses a count that is too large, which io.ReadFull passes on, and which would become the size of a copy.
type countedReader struct{ io.Reader }

func (r countedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n < 0 || n > len(p) {
		return 0, errorf(ErrRange, "the reader claims to have read %d of %d bytes", n, len(p))
	}
	return n, err
}

// DownloadTo writes the buffer's bytes to w through pinned staging memory, and returns how many it has written.
func (b Buffer[T]) DownloadTo(s *Stream, w io.Writer) (int64, error) {
	if w == nil {
		return 0, errNil("writer")
	}
	return s.stream(b.r, down, func(part []byte) (int, error) {
		n, err := w.Write(part)
		if n < 0 || n > len(part) {
			return 0, errorf(ErrRange, "the writer claims to have written %d of %d bytes", n, len(part))
		}
		if err == nil && n < len(part) {
			err = io.ErrShortWrite
		}
		return n, err
	})
}

// pipe moves a region a chunk at a time. The stream's gate is open only while a copy is submitted, never while the
// user's reader or writer runs.
type pipe struct {
	stream *Stream
	region region
	way    direction
	lane   *lane  // nil if none was free
	spare  []byte // which is then used, with direct copies
}

// stream passes each piece of a region to exchange, which reads into it or writes from it.
func (s *Stream) stream(r region, way direction, exchange func([]byte) (int, error)) (done int64, err error) {
	if err := s.use(); err != nil {
		return 0, err
	}
	defer s.drop()
	if err := s.blockingWork(r, func() error { return nil }); err != nil || r.size == 0 {
		return 0, err
	}
	p := &pipe{stream: s, region: r, way: way}
	var lanes []*lane
	if r.kind != PinnedMemory {
		if lanes, err = s.device.staging.take(s.device, 1); err != nil {
			return 0, err
		}
	}
	if len(lanes) == 0 {
		p.spare = make([]byte, min(r.size, chunkSize))
	} else {
		p.lane = lanes[0]
		defer func() { // also if exchange panics
			if failed := twice(s.drain); failed != nil { // as when other code has begun to capture the stream
				err = errors.Join(err, failed, s.device.do(p.lane.chunks[0].wait), s.device.do(p.lane.chunks[1].wait))
			}
			s.device.staging.put(p.lane)
		}()
	}

	for piece := 0; uint64(done) < r.size; piece++ {
		part, err := p.prepare(piece)
		if err != nil {
			return done, err
		}
		n, failed := exchange(part)
		if done += int64(n); failed != nil {
			failed = fmt.Errorf("core: after %d of %d bytes: %w", done, r.size, failed)
		}
		if way == up && n > 0 {
			err = p.submit(piece, n)
		}
		if err = errors.Join(failed, err); err != nil {
			return done, err
		}
	}
	return done, nil
}

func (p *pipe) length(piece int) int {
	return int(max(min(int64(p.region.size)-int64(piece)*chunkSize, chunkSize), 0))
}

// prepare returns the memory of a piece: free to be filled, or filled from the device with the next on its way.
func (p *pipe) prepare(piece int) (_ []byte, err error) {
	if p.lane == nil {
		if p.way == down {
			err = p.submit(piece, p.length(piece))
		}
		return p.spare[:p.length(piece)], err
	}
	if p.way == down && piece == 0 {
		err = p.submit(0, p.length(0))
	}
	if next := piece + 1; err == nil && p.way == down && p.length(next) > 0 {
		err = p.submit(next, p.length(next))
	}
	chunk := &p.lane.chunks[piece%2]
	if err == nil {
		err = p.stream.device.do(chunk.wait)
	}
	return chunk.memory[:p.length(piece)], err
}

func (p *pipe) submit(piece, size int) error {
	s, r := p.stream, p.region.sub(uint64(piece)*chunkSize, uint64(size))
	if p.lane == nil {
		return s.transfer(r, p.spare[:size], p.way)
	}
	return s.blockingWork(r, func() error {
		return s.device.do(func() error { return p.lane.chunks[piece%2].submit(s, r.ptr, size, p.way) })
	})
}
