package collective_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Start this with srun, mpirun or torchrun --no-python.
func ExampleJoinJob() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	group, err := collective.JoinJob(ctx, nil)
	check(err)
	defer group.Close()
	stream, err := group.Device().NewStream(nil)
	check(err)
	defer stream.Close()
	x, err := core.Alloc[int32](group.Device().PlainResource(core.DeviceMemory), stream, 1)
	check(err)
	defer x.Close()

	check(x.Fill(stream, 1))
	check(collective.AllReduce(group, stream, x, x, collective.Sum))
	sum := []int32{0}
	check(x.DownloadContext(ctx, stream, sum))
	fmt.Println(sum[0], "ranks")
}

// Rank 0 has called NewID, and has started this process with the text of the result.
func ExampleJoin() {
	var id collective.ID
	check(id.UnmarshalText([]byte(os.Args[1])))
	device, err := core.OpenDevice(1)
	check(err)
	defer device.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	group, err := collective.Join(ctx, device, id, 1, 2)
	check(err)
	defer group.Close()
}

// Each rank passes a buffer to the next one, and receives from the one before.
func ExampleBatch() {
	var (
		group   *collective.Group
		stream  *core.Stream
		out, in core.Buffer[float32]
	)
	rank, size := group.Rank(), group.Size()
	var batch collective.Batch
	check(errors.Join(
		collective.Send(batch.For(group), stream, out, (rank+1)%size),
		collective.Recv(batch.For(group), stream, in, (rank+size-1)%size),
		batch.Submit(),
	))
}
