package timeline_test

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/timeline"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleStart() {
	device, err := core.OpenDevice(0)
	check(err)
	defer device.Close()
	stream := device.DefaultStream()
	x, err := core.Alloc[float32](device.PlainResource(core.DeviceMemory), stream, 1<<20)
	check(err)
	defer x.Close()

	recording, err := timeline.Start(nil, device)
	check(err)
	span := timeline.Begin("clear")
	check(x.Fill(stream, 0))
	check(stream.Sync(context.Background()))
	span.End()
	check(recording.Stop().WriteTable(os.Stdout))
}

func ExampleHandler() {
	device, err := core.OpenDevice(0)
	check(err)
	defer device.Close()
	http.Handle("/debug/gpu/timeline", timeline.Handler(nil, device))
	check(http.ListenAndServe("localhost:6060", nil))
}
