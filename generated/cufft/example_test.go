package cufft_test

import (
	"context"
	"errors"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cufft"
)

// This transforms a signal in place, and waits for it before the plan is destroyed.
func Example() {
	var stream *core.Stream
	var signal core.Buffer[complex64]

	_ = stream.Do(func(core.Work) error {
		plan, err := cufft.Plan1D(int32(signal.Len()), cufft.C2C, 1)
		if err != nil {
			return err
		}
		if err = cufft.SetStream(plan, stream.Handle()); err == nil {
			err = cufft.ExecC2C(plan, signal.Ptr(), signal.Ptr(), cufft.Forward)
		}
		return errors.Join(err, stream.Sync(context.Background()), cufft.Destroy(plan))
	}, signal.Bytes())
}
