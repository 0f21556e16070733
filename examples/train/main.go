//go:build linux

// Train fits a linear model by data-parallel gradient descent. Each rank has a share of the samples, and an all-reduce sums their
// gradients. Under srun, mpirun or torchrun it is one rank, and prints its weights. Started alone, it runs itself as a job of one
// rank and as a job of two, and exits with 1 unless they reach the same weights.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/blas"
	"github.com/cudagen/cudagen/core/collective"
)

const (
	samples, inputs, outputs = 512, 16, 4
	steps                    = 60
	rate                     = 0.25
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	group, err := collective.JoinJob(ctx, nil)
	if errors.Is(err, collective.ErrNoLauncher) {
		return compare(ctx)
	}
	if err != nil {
		return err
	}
	defer group.Close()
	defer context.AfterFunc(ctx, group.Abort)() // so that the deadline ends the work too
	weights, err := train(ctx, group)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(weights)
}

func train(ctx context.Context, group *collective.Group) ([]float32, error) {
	stream, err := group.Device().NewStream(nil)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	pool, err := group.Device().NewPool(nil)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	handle, err := blas.New(stream)
	if err != nil {
		return nil, err
	}
	defer handle.Close()

	from, to := samples*group.Rank()/group.Size(), samples*(group.Rank()+1)/group.Size()
	x := blas.Matrix[float32]{Rows: to - from, Cols: inputs}
	y := blas.Matrix[float32]{Rows: to - from, Cols: outputs}
	w := blas.Matrix[float32]{Rows: inputs, Cols: outputs}
	miss, gradient := y, w
	for _, m := range []*blas.Matrix[float32]{&x, &y, &w, &miss, &gradient} {
		if m.Data, err = core.Alloc[float32](pool, stream, m.Rows*m.Cols); err != nil {
			return nil, err
		}
		defer m.Data.Close()
	}
	allX, allY := data()
	if err := errors.Join(
		x.Data.Upload(stream, allX[from*inputs:to*inputs]),
		y.Data.Upload(stream, allY[from*outputs:to*outputs]),
		w.Data.Fill(stream, 0),
	); err != nil {
		return nil, err
	}

	for range steps {
		if err := errors.Join(
			miss.Data.CopyFrom(stream, y.Data, nil),
			blas.Gemm(handle, 1, x, w, -1, miss),                     // x·w − y
			blas.Gemm(handle, 1.0/samples, x.T(), miss, 0, gradient), // this rank's share
			collective.AllReduce(group, stream, gradient.Data, gradient.Data, collective.Sum),
			blas.Axpy(handle, -rate, gradient.Data, w.Data),
		); err != nil {
			return nil, err
		}
	}
	weights := make([]float32, w.Data.Len())
	return weights, w.Data.DownloadContext(ctx, stream, weights) // an error unless every all-reduce finished
}

// data is the same on every rank. With its noise, a share of the samples alone would lead to other weights.
func data() (x, y []float32) {
	random := rand.New(rand.NewPCG(1, 2))
	x, y = make([]float32, samples*inputs), make([]float32, samples*outputs)
	for i := range x {
		x[i] = float32(random.NormFloat64())
	}
	for i := range y {
		y[i] = float32(random.NormFloat64())
		for j := range inputs {
			y[i] += x[i/outputs*inputs+j] * trueWeight(j*outputs+i%outputs)
		}
	}
	return x, y
}

func trueWeight(i int) float32 { return float32(i%7 - 3) }
