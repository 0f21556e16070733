/* An invented header in the manner of 10.x and 11.x: revisions behind a version switch, and no cudaTypedefs.h. */
#include <stdlib.h>
#ifdef _MSC_VER
typedef unsigned __int64 cuuint64_t;
#else
#include <stdint.h>
typedef uint64_t cuuint64_t;
#endif

#if defined(CUDA_FORCE_API_VERSION)
#define __CUDA_API_VERSION CUDA_FORCE_API_VERSION
#else
#define __CUDA_API_VERSION 10020
#endif
#if defined(__CUDA_API_VERSION_INTERNAL) || __CUDA_API_VERSION >= 3020
#define cuMemAlloc cuMemAlloc_v2
#endif
#define CUDA_VERSION 10020
#define CUDAAPI

#if __CUDA_API_VERSION >= 3020
#if defined(_WIN64) || defined(__LP64__)
typedef unsigned long long CUdeviceptr;
#else
typedef unsigned int CUdeviceptr;
#endif
#endif
typedef enum cudaError_enum { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1 } CUresult;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef unsigned long long CUmemGenericAllocationHandle;
/* This is not the layout that 12.0 has. */
typedef struct CUmemAllocationProp_st { void *win32HandleMetaData; int type; } CUmemAllocationProp;

CUresult CUDAAPI cuDriverGetVersion(int *driverVersion);
#if __CUDA_API_VERSION >= 3020
CUresult CUDAAPI cuMemAlloc(CUdeviceptr *dptr, size_t bytesize);
#endif
CUresult CUDAAPI cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop, unsigned long long flags);
/* From 12.0 on this name selects another symbol. */
CUresult CUDAAPI cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode *phErrorNode, char *logBuffer, size_t bufferSize);
#undef __CUDA_API_VERSION
