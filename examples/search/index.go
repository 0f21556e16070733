package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/half"
)

const maxK, maxBatch = 1024, 65535

// shape is the elements in a vector, the matches in an answer, and the most queries that are searched for at once.
type shape struct{ dim, k, batch int }

// index is the stored vectors, and the memory to search them with. One goroutine uses it at a time.
type index struct {
	shape
	stream  *core.Stream
	blas    *blas.Handle
	kernels *Kernels

	vectors      blas.Matrix[half.Float16]
	queries      core.Buffer[half.Float16]
	scores, best core.Buffer[float32]
	rows         core.Buffer[int]
	found        core.Buffer[match]
}

// openIndex loads a file of float16 vectors. It takes the large buffers that a search needs, so none fails for lack of them later.
func openIndex(device *core.Device, path string, s shape) (*index, error) {
	if s.dim < 1 || s.dim > math.MaxInt32 || s.k < 1 || s.k > maxK || s.batch < 1 || s.batch > maxBatch {
		return nil, fmt.Errorf("-dim is %d, -k %d and -batch %d; they must be from 1 to %d, %d and %d", s.dim, s.k, s.batch, math.MaxInt32, maxK, maxBatch)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	count := int(info.Size()) / (2 * s.dim)
	if count < 1 || count > math.MaxInt32 || info.Size() != int64(count*2*s.dim) {
		return nil, fmt.Errorf("%s has %d bytes, which is not from 1 to %d whole vectors of %d float16; check -dim", path, info.Size(), math.MaxInt32, s.dim)
	}

	s.k = min(s.k, count)
	x := &index{shape: s, vectors: blas.Matrix[half.Float16]{Rows: count, Cols: s.dim}}
	if err = x.allocate(device); err == nil {
		_, err = x.vectors.Data.UploadFrom(x.stream, file)
	}
	if err == nil {
		err = x.kernels.DropInfinities(x.stream, core.Linear(count, 256), x.vectors.Data)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("loading %s: %w", path, err), x.Close())
	}
	return x, nil
}

func (x *index) allocate(device *core.Device) error {
	memory, err := device.DefaultResource()
	if err != nil {
		return err
	}
	if x.stream, err = device.NewStream(nil); err != nil {
		return err
	}
	var errs [8]error
	x.blas, errs[0] = blas.New(x.stream)
	x.kernels, errs[1] = Load(device)
	x.vectors.Data, errs[2] = core.Alloc[half.Float16](memory, x.stream, x.vectors.Rows*x.dim)
	x.queries, errs[3] = core.Alloc[half.Float16](memory, x.stream, x.batch*x.dim)
	x.scores, errs[4] = core.Alloc[float32](memory, x.stream, x.batch*x.vectors.Rows)
	x.best, errs[5] = core.Alloc[float32](memory, x.stream, x.batch*x.k)
	x.rows, errs[6] = core.Alloc[int](memory, x.stream, x.batch*x.k)
	x.found, errs[7] = core.Alloc[match](memory, x.stream, x.batch*x.k)
	return errors.Join(errs[:]...)
}

// search returns the k best matches of each of the queries, which lie one after another.
func (x *index) search(ctx context.Context, queries []half.Float16) ([]match, error) {
	n, count := len(queries)/x.dim, x.vectors.Rows
	var errs [4]error
	in, best, all, out := x.queries, x.best, x.scores, x.found
	in, errs[0] = in.Slice(0, len(queries))
	all, errs[1] = all.Slice(0, n*count)
	best, errs[2] = best.Slice(0, n*x.k)
	out, errs[3] = out.Slice(0, n*x.k)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if err := in.UploadContext(ctx, x.stream, queries); err != nil {
		return nil, err
	}
	scores := blas.Matrix[float32]{Rows: n, Cols: count, Data: all}
	if err := blas.Gemm(x.blas, 1, blas.Matrix[half.Float16]{Rows: n, Cols: x.dim, Data: in}, x.vectors.T(), 0, scores); err != nil {
		return nil, err
	}
	if err := algo.TopKRows(x.stream, best, x.rows, all, n, nil); err != nil {
		return nil, err
	}
	if err := x.kernels.Pair(x.stream, core.Linear(out.Len(), 256), out, x.rows, best); err != nil {
		return nil, err
	}
	matches := make([]match, out.Len())
	return matches, out.DownloadContext(ctx, x.stream, matches)
}

// Close needs no wait first: memory is freed after the work that uses it.
func (x *index) Close() error {
	return errors.Join(x.found.Close(), x.rows.Close(), x.best.Close(), x.scores.Close(), x.queries.Close(), x.vectors.Data.Close(),
		x.kernels.Close(), x.blas.Close(), x.stream.Close())
}
