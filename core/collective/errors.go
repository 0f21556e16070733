package collective

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/cudagen/cudagen/generated/nccl"
)

var (
	// ErrFailed is matched by the error of a group that has failed, and of all that was waiting for it.
	// If NCCL reported the failure, the error matches its code too, such as [nccl.ErrRemoteError].
	ErrFailed = errors.New("the group has failed")
	// ErrNoProgress is matched too by the error of a group that has failed by its timeout: see [Group.SetTimeout].
	ErrNoProgress = errors.New("no progress")
	// ErrNoLauncher is matched by the error of [JoinJob] in a process that no launcher has started.
	ErrNoLauncher = errors.New("not started by srun, mpirun or torchrun")
)

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("collective: %w: %w", kind, fmt.Errorf(format, args...))
}

// explained adds NCCL's last warning to one of its errors. There is one for the whole process, so it may be of another call.
func explained(err error) error {
	if !errors.As(err, new(nccl.Result)) {
		return err
	}
	if warning, _ := nccl.GetLastError(0); warning != "" { // the error stands without it
		return fmt.Errorf("%w (NCCL's last warning: %s)", err, warning)
	}
	return err
}

func warn(err error) {
	if err != nil {
		slog.Warn("collective: " + err.Error())
	}
}
