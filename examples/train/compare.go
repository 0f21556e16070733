//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"sync"
)

func compare(ctx context.Context) error {
	one, err := launch(ctx, 1)
	if err != nil {
		return err
	}
	two, err := launch(ctx, 2)
	if err != nil {
		return err
	}
	var apart, wrong float64
	for i, w := range one[0] {
		apart, wrong = max(apart, math.Abs(float64(w-two[0][i]))), max(wrong, math.Abs(float64(w-trueWeight(i))))
	}
	fmt.Printf("one rank is within %.2f of the true weights, and two ranks within %.1e of one\n", wrong, apart)
	if same := slices.Equal(two[0], two[1]) && apart < 1e-5 && wrong < 0.25; !same {
		return errors.New("the weights differ")
	}
	fmt.Println("ok")
	return nil
}

// launch does what a launcher would, and returns each rank's weights. The ranks pass for machines of their own that talk over
// loopback, since NCCL lets them share a GPU in no other way.
func launch(ctx context.Context, size int) ([][]float32, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "train")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	weights, errs := make([][]float32, size), make([]error, size)
	var ranks sync.WaitGroup
	for rank := range size {
		cmd := exec.CommandContext(ctx, self)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		cmd.Env = append(os.Environ(), fmt.Sprint("RANK=", rank), fmt.Sprint("WORLD_SIZE=", size), "LOCAL_RANK=0", "MASTER_PORT=29500",
			fmt.Sprint("NCCL_HOSTID=host", rank), "NCCL_NET=Socket", "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1",
			"NCCL_DEBUG_FILE=/dev/stderr")
		ranks.Go(func() {
			out, err := cmd.Output()
			if err == nil {
				err = json.Unmarshal(out, &weights[rank])
			}
			if err != nil {
				errs[rank] = fmt.Errorf("rank %d of %d: %w", rank, size, err)
			}
		})
	}
	ranks.Wait()
	return weights, errors.Join(errs...)
}
