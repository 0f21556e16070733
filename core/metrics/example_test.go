package metrics_test

import (
	"expvar"
	"log"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/metrics"
)

func ExampleRead() {
	device, err := core.OpenDevice(0)
	if err != nil {
		log.Fatal(err)
	}
	expvar.Publish("gpu", expvar.Func(func() any {
		sample, err := metrics.Read(device)
		if err != nil {
			return err.Error()
		}
		return sample
	}))
}
