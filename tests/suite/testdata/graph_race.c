// Shows, with no Go, why core destroys a graph as soon as an executable has been made or updated from it. Two threads launch an
// executable under a lock, and a third updates it. With the argument "late", that one destroys each graph after it has left the lock,
// which CUDA allows, and which crashes under the sanitizer of CUDA 13.0. Without it, it destroys each graph at once.
//
//	nvcc graph_race.c -lcuda && ./a.out late && compute-sanitizer --report-api-errors no ./a.out late
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST(call) \
  if ((call) != CUDA_SUCCESS) fprintf(stderr, "%s failed\n", #call), exit(2)

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry count(.param .u64 x) { .reg .b64 at; ld.param.u64 at, [x]; red.global.add.u32 [at], 1; ret; }";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext context;
static CUfunction kernel;
static CUdeviceptr counter;
static CUgraphExec executable;
static atomic_int done;

static CUgraph record(CUstream s, int kernels) {
  CUgraph graph;
  MUST(cuStreamBeginCapture(s, CU_STREAM_CAPTURE_MODE_RELAXED));
  for (int i = 0; i < kernels; i++) MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, s, (void *[]){&counter}, NULL));
  MUST(cuStreamEndCapture(s, &graph));
  return graph;
}

static void *launch(void *unused) {
  CUstream s;
  MUST(cuCtxSetCurrent(context));
  MUST(cuStreamCreate(&s, CU_STREAM_NON_BLOCKING));
  while (!done) {
    pthread_mutex_lock(&lock);
    MUST(cuGraphLaunch(executable, s));
    pthread_mutex_unlock(&lock);
    usleep(1);
  }
  MUST(cuStreamSynchronize(s));
  return unused;
}

int main(int argc, char **argv) {
  int late = argc > 1;
  CUmodule module;
  CUstream s;
  pthread_t threads[2];
  MUST(cuInit(0));
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
  MUST(cuMemAlloc(&counter, 4));
  MUST(cuModuleLoadData(&module, ptx));
  MUST(cuModuleGetFunction(&kernel, module, "count"));
  MUST(cuStreamCreate(&s, CU_STREAM_NON_BLOCKING));
  CUgraph kept = record(s, 1);
  MUST(cuGraphInstantiate(&executable, kept, 0));
  if (!late) MUST(cuGraphDestroy(kept));
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, launch, NULL);
  for (int i = 0; i < 2000; i++) {
    CUgraphExecUpdateResultInfo info;
    CUgraph graph = record(s, 1 + i / 2 % 2);
    pthread_mutex_lock(&lock);
    if (cuGraphExecUpdate(executable, graph, &info) != CUDA_SUCCESS) {
      MUST(cuGraphExecDestroy(executable));
      MUST(cuGraphInstantiate(&executable, graph, 0));
    }
    if (!late) MUST(cuGraphDestroy(graph));
    pthread_mutex_unlock(&lock);
    if (late) usleep(i % 100);
    if (late) MUST(cuGraphDestroy(kept));
    kept = graph;
  }
  done = 1;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  puts("survived");
  return 0;
}
