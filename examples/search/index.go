package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/examples/search/topk"
)

const (
	warp     = 32    // the threads in a block of the kernel, and so the largest k
	span     = 16384 // the scores that one block looks at
	maxBatch = 65535 // the most rows that a grid has
)

// shape is the elements in a vector, the matches in an answer, and the most queries that are searched for at once.
type shape struct{ dim, k, batch int }

// index is the stored vectors, and the memory to search them with. One goroutine uses it at a time.
type index struct {
	shape
	stream  *core.Stream
	blas    *blas.Handle
	kernels *topk.Kernels

	vectors          blas.Matrix[half.Float16]
	queries          core.Buffer[half.Float16]
	scores           core.Buffer[float32]
	shortlist, found core.Buffer[topk.Match]
}

// openIndex loads a file of float16 vectors. It takes all the memory that a search needs, so none fails for lack of it later.
func openIndex(device *core.Device, path string, s shape) (*index, error) {
	if s.dim < 1 || s.dim > math.MaxInt32 || s.k < 1 || s.k > warp || s.batch < 1 || s.batch > maxBatch {
		return nil, fmt.Errorf("-dim is %d, -k %d and -batch %d; they must be from 1 to %d, %d and %d", s.dim, s.k, s.batch, math.MaxInt32, warp, maxBatch)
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

	x := &index{shape: s, vectors: blas.Matrix[half.Float16]{Rows: count, Cols: s.dim}}
	if err = x.allocate(device); err == nil {
		_, err = x.vectors.Data.UploadFrom(x.stream, file)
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
	var errs [7]error
	x.blas, errs[0] = blas.New(x.stream)
	x.kernels, errs[1] = topk.Load(device)
	x.vectors.Data, errs[2] = core.Alloc[half.Float16](memory, x.stream, x.vectors.Rows*x.dim)
	x.queries, errs[3] = core.Alloc[half.Float16](memory, x.stream, x.batch*x.dim)
	x.scores, errs[4] = core.Alloc[float32](memory, x.stream, x.batch*x.vectors.Rows)
	x.shortlist, errs[5] = core.Alloc[topk.Match](memory, x.stream, x.batch*x.spans()*x.k)
	x.found, errs[6] = core.Alloc[topk.Match](memory, x.stream, x.batch*x.k)
	return errors.Join(errs[:]...)
}

func (x *index) spans() int { return (x.vectors.Rows + span - 1) / span }

// search returns the k best matches of each of the queries, which lie one after another.
func (x *index) search(ctx context.Context, queries []half.Float16) ([]topk.Match, error) {
	n, count, k := len(queries)/x.dim, x.vectors.Rows, int32(x.k)
	in, err := x.queries.Slice(0, len(queries))
	if err != nil {
		return nil, err
	}
	out, err := x.found.Slice(0, n*x.k)
	if err != nil {
		return nil, err
	}
	if err := in.UploadContext(ctx, x.stream, queries); err != nil {
		return nil, err
	}
	scores := blas.Matrix[float32]{Rows: n, Cols: count, Data: x.scores}
	if err := blas.Gemm(x.blas, 1, blas.Matrix[half.Float16]{Rows: n, Cols: x.dim, Data: in}, x.vectors.T(), 0, scores); err != nil {
		return nil, err
	}
	// First the best of each span of a query's scores, and then the best of those.
	launch := core.LaunchConfig{Grid: core.Dim3{X: x.spans(), Y: n}, Block: core.Dim3{X: warp}}
	if err := x.kernels.BestFloat(x.stream, launch, x.scores, int32(count), span, k, x.shortlist); err != nil {
		return nil, err
	}
	listed := int32(x.spans()) * k
	launch.Grid.X = 1
	if err := x.kernels.BestMatch(x.stream, launch, x.shortlist, listed, listed, k, out); err != nil {
		return nil, err
	}
	matches := make([]topk.Match, out.Len())
	return matches, out.DownloadContext(ctx, x.stream, matches)
}

// Close needs no wait first: memory is freed after the work that uses it.
func (x *index) Close() error {
	return errors.Join(x.found.Close(), x.shortlist.Close(), x.scores.Close(), x.queries.Close(), x.vectors.Data.Close(),
		x.kernels.Close(), x.blas.Close(), x.stream.Close())
}
