/* Stands in for the toolkit's header: the runtime's handles, which are the driver's. */
#pragma once
#include <limits.h>
#include <stddef.h>
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef int cudaError_t;
#define __host__
#define __device__
#define __forceinline__ inline
#define __align__(n) __attribute__((aligned(n)))
