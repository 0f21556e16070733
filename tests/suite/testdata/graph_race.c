// Does what TestLaunchesRaceUpdates makes the driver do, with no Go: two threads launch a graph under a lock, and a third replaces it
// and then destroys the old one. With an argument the two have no current context, which a launch does not need.
//
//	nvcc graph_race.c -lcuda && ./a.out && compute-sanitizer --report-api-errors no ./a.out
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) \
  if ((call) != CUDA_SUCCESS) fprintf(stderr, "%s failed\n", #call), exit(2)

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry count(.param .u64 x) { .reg .b64 at; ld.param.u64 at, [x]; red.global.add.u32 [at], 1; ret; }";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext context;
static CUfunction kernel;
static CUdeviceptr counter;
static CUgraphExec current;
static atomic_int done;

static CUgraph record(CUstream s, long kernels) {
  CUgraph graph;
  MUST(cuStreamBeginCapture(s, CU_STREAM_CAPTURE_MODE_RELAXED));
  for (long i = 0; i < kernels; i++) MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, s, (void *[]){&counter}, NULL));
  MUST(cuStreamEndCapture(s, &graph));
  return graph;
}

static void *launch(void *bare) {
  CUstream s;
  MUST(cuCtxSetCurrent(context));
  MUST(cuStreamCreate(&s, CU_STREAM_NON_BLOCKING));
  if (bare) MUST(cuCtxSetCurrent(NULL));
  for (int i = 1; !done; i++) {
    pthread_mutex_lock(&lock);
    MUST(cuGraphLaunch(current, s));
    pthread_mutex_unlock(&lock);
    if (i % 100 == 0) MUST(cuStreamSynchronize(s));
  }
  return NULL;
}

int main(int argc, char **argv) {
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
  CUgraph graph = record(s, 2);
  MUST(cuGraphInstantiate(&current, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, launch, argv[1]);
  for (int i = 0; i < 200; i++) {
    CUgraph old = graph;
    CUgraphExec spent = NULL;
    CUgraphExecUpdateResultInfo info;
    graph = record(s, 1 + i / 3 % 2);
    pthread_mutex_lock(&lock);
    if (cuGraphExecUpdate(current, graph, &info) != CUDA_SUCCESS) {
      spent = current;
      MUST(cuGraphInstantiate(&current, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    }
    pthread_mutex_unlock(&lock);
    if (spent) MUST(cuGraphExecDestroy(spent));
    MUST(cuGraphDestroy(old));
  }
  done = 1;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  puts("survived");
  return 0;
}
