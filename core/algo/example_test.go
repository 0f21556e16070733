package algo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
)

func noError(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func onDevice[T any](s *core.Stream, host ...T) core.Buffer[T] {
	memory, err := s.Device().DefaultResource()
	noError(err)
	b, err := core.Alloc[T](memory, s, len(host))
	noError(err)
	noError(b.Upload(s, host))
	return b
}

// What each shop has earned.
func Example() {
	device, err := core.OpenDevice(0)
	noError(err)
	defer device.Close()
	s, err := device.NewStream(nil)
	noError(err)
	defer s.Close()

	shops, prices := onDevice[int32](s, 7, 5, 7, 5), onDevice[float32](s, 1, 2, 4, 8)
	defer shops.Close()
	defer prices.Close()
	groups, sums := onDevice[int32](s, 0, 0), onDevice[float64](s, 0, 0)
	defer groups.Close()
	defer sums.Close()

	noError(algo.SortPairs(s, shops, prices, nil))
	n, err := algo.SumByKey(context.Background(), s, groups, sums, shops, prices)
	noError(err)

	earned := make([]float64, n)
	noError(sums.Download(s, earned))
	fmt.Println(earned) // [10 5]
}
