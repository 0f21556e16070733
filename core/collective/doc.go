// Package collective exchanges buffers among GPUs, in one process or on many machines, through NCCL.
//
// A [Group] is one GPU's place, its rank, among several. [JoinJob] makes one in a program that Slurm, mpirun or torchrun
// started, [Join] from an [ID] that the ranks have passed among themselves, and [JoinDevices] one for each GPU of a process.
//
// An operation such as [AllReduce] submits work to a stream, as a kernel's launch does, and may be captured. Every rank must
// submit the same operations in the same order, with the same types and lengths; that is checked. The first of each kind also
// connects the ranks, and returns only once the others have submitted it too, or the group has failed.
// A [Batch] submits several as one. Everything may be called from any goroutine.
//
// A group fails when its ranks disagree on an operation, when NCCL reports an error, when a peer has gone, after ten minutes
// without progress, or on [Group.Abort]. Its streams then drain, and every wait
// that is ordered after an operation that had not finished returns an error that matches [ErrFailed], until
// [core.Stream.ClearFailure]. Close the group, and join a new one.
//
// Misuse returns an error that matches [core.ErrArgument], [core.ErrMismatch], [core.ErrRange] or [core.ErrClosed]. It submits
// nothing, and leaves the group as it was.
//
// NCCL runs on Linux. Its traffic is neither authenticated nor encrypted.
package collective
