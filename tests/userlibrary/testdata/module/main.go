// This program solves a system by Cholesky's method with cuSOLVER, multiplies by a sparse matrix with cuSPARSE, and checks
// both on the host. The two packages are generated from the descriptions beside it.
package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"

	"example.com/user/cusolver"
	"example.com/user/cusparse"
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
)

// The matrix has 4 on its diagonal and -1 beside it, so it is symmetric, positive definite and sparse.
const n = 200

func entry(row, column int) float64 { return map[int]float64{-1: -1, 0: 4, 1: -1}[row-column] }

func product(x []float64) []float64 {
	y := make([]float64, n)
	for row := range n {
		for column := range n {
			y[row] += entry(row, column) * x[column]
		}
	}
	return y
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func alloc[T any](s *core.Stream, length int) core.Buffer[T] {
	return must(core.Alloc[T](must(s.Device().DefaultResource()), s, max(length, 1)))
}

func upload[T any](s *core.Stream, values []T) core.Buffer[T] {
	b := alloc[T](s, len(values))
	check(b.Upload(s, values))
	return b
}

func download[T any](s *core.Stream, b core.Buffer[T]) []T {
	values := make([]T, b.Len())
	check(b.Download(s, values))
	return values
}

func report(what string, got, want []float64) {
	if !slices.EqualFunc(got, want, func(x, y float64) bool { return math.Abs(x-y) < 1e-10 }) {
		log.Fatalf("%s is wrong: it starts with %v, and should with %v", what, got[:4], want[:4])
	}
	fmt.Println(what, "is right")
}

func solve(s *core.Stream, want []float64) {
	dense := make([]float64, n*n)
	for i := range dense {
		dense[i] = entry(i/n, i%n)
	}
	a, b, info := upload(s, dense), upload(s, product(want)), upload(s, []int32{-1})
	h := must(cusolver.Create())
	check(cusolver.SetStream(h, s.Handle()))
	size := must(cusolver.DpotrfBufferSize(h, cublas.FillModeLower, n, a.Ptr(), n))
	work := alloc[float64](s, int(size))
	check(cusolver.Dpotrf(h, cublas.FillModeLower, n, a.Ptr(), n, work.Ptr(), size, info.Ptr()))
	if minor := download(s, info)[0]; minor != 0 {
		log.Fatalf("the factorisation reports %d", minor)
	}
	check(cusolver.Dpotrs(h, cublas.FillModeLower, n, 1, a.Ptr(), n, b.Ptr(), n, info.Ptr()))
	report("the Cholesky solve", download(s, b), want)
	check(errors.Join(cusolver.Destroy(h), a.Close(), b.Close(), info.Close(), work.Close()))
}

func multiply(s *core.Stream, input []float64) {
	starts, columns, entries := []int32{0}, []int32{}, []float64{}
	for row := range n {
		for column := max(row-1, 0); column < min(row+2, n); column++ {
			columns, entries = append(columns, int32(column)), append(entries, entry(row, column))
		}
		starts = append(starts, int32(len(columns)))
	}
	rows, indices, values := upload(s, starts), upload(s, columns), upload(s, entries)
	x, y, factors := upload(s, input), alloc[float64](s, n), upload(s, []float64{1, 0})
	h := must(cusparse.Create())
	check(cusparse.SetStream(h, s.Handle()))
	matrix := must(cusparse.CreateCsr(n, n, int64(len(entries)), rows.Ptr(), indices.Ptr(), values.Ptr(),
		cusparse.Index32I, cusparse.Index32I, cusparse.IndexBaseZero, cublas.R64F))
	from, to := must(cusparse.CreateDnVec(n, x.Ptr(), cublas.R64F)), must(cusparse.CreateDnVec(n, y.Ptr(), cublas.R64F))

	run := func(where string, alpha, beta cusparse.Scalar[float64]) {
		const plain, algorithm = cusparse.OperationNonTranspose, cusparse.SpmvAlgDefault
		check(y.Fill(s, 7))
		work := alloc[byte](s, int(must(cusparse.SpMVBufferSize(h, plain, alpha.Untyped(), matrix, from, beta.Untyped(), to, cublas.R64F, algorithm))))
		check(cusparse.SpMV(h, plain, alpha.Untyped(), matrix, from, beta.Untyped(), to, cublas.R64F, algorithm, work.Ptr()))
		report("the sparse product with scalars on the "+where, download(s, y), product(input))
		check(work.Close())
	}
	one, zero := 1.0, 0.0
	run("host", cusparse.OnHost(&one), cusparse.OnHost(&zero))
	check(cusparse.SetPointerMode(h, cusparse.PointerModeDevice))
	run("device", cusparse.OnDevice[float64](factors.Ptr()), cusparse.OnDevice[float64](factors.Ptr()+8))

	check(errors.Join(cusparse.DestroySpMat(matrix), cusparse.DestroyDnVec(from), cusparse.DestroyDnVec(to), cusparse.Destroy(h)))
	check(errors.Join(rows.Close(), indices.Close(), values.Close(), x.Close(), y.Close(), factors.Close()))
}

func main() {
	log.SetFlags(0)
	path, version, err := cusolver.Loaded()
	check(err)
	fmt.Println("cuSOLVER", version, path)
	device := must(core.OpenDevice(0))
	s := must(device.NewStream(nil))
	x := make([]float64, n)
	for i := range x {
		x[i] = math.Sin(float64(i))
	}
	check(device.Do(func() error {
		solve(s, x)
		multiply(s, x)
		return nil
	}))
	check(errors.Join(s.Close(), device.Close()))
}
