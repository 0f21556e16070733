/* Follows the declarations that are written from the driver's newest spec: the macros that a spec does not hold. */
#define CUDAAPI
#define CUDA_CB
