// What the files of the simulated NCCL share. Its ranks are joined by local sockets, so they may be in several processes. With
// NCCL_NET=Socket it fails as NCCL does over a network: a receive from a rank that has gone is an asynchronous error, and the
// stream stays stuck. Otherwise it fails as NCCL does between the GPUs of one machine: nothing is reported, and an aborted rank's
// work still completes that of its peers.
#ifndef SIM_NCCL_H
#define SIM_NCCL_H

#include "sim.h"

#define MAX_RANKS 8

enum { NCCL_OK, NCCL_CUDA, NCCL_SYSTEM, NCCL_INTERNAL, NCCL_ARGUMENT, NCCL_USAGE, NCCL_REMOTE, NCCL_IN_PROGRESS };
typedef enum { ALL_REDUCE, REDUCE, REDUCE_SCATTER, BROADCAST, ALL_GATHER, SEND, RECV } Verb;

typedef struct Comm Comm;

typedef struct {
  Verb verb;
  CUdeviceptr send, recv;
  size_t count;
  int type, op, peer;
  Comm *comm;
  CUstream stream;
} Task;

// Its memory is never freed, so that a use after its end can be reported.
struct Comm {
  char id[64];
  Comm *child, **child_out; // of a split that is under way
  int rank, size, device, error;
  int listener, beacon;
  int in[2 * MAX_RANKS], out[2 * MAX_RANKS]; // each rank's for collectives, and then for sends: as in NCCL, neither meets the other
  bool blocking, network, joined, connected, aborted, freed;
  int polls, running, splits;
  u64 caller;
  Task *waiting; // submitted, and not yet on a stream
  size_t waiting_count;
  Mark last;
};

size_t nccl_type_size(int type);
void nccl_run(Op *op, Context *context); // its data is tasks of one communicator

#endif
