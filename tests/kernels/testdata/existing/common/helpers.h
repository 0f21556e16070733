// What every program of this folder includes.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <cuda_runtime.h>

// Threads in a block.
#define BLOCK_SIZE 128

#define CHECK(call)                                                                             \
	do {                                                                                        \
		cudaError_t status = (call);                                                            \
		if (status != cudaSuccess) {                                                            \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status));     \
			exit(EXIT_FAILURE);                                                                 \
		}                                                                                       \
	} while (0)
#define CHECK_LAUNCH CHECK(cudaGetLastError())

inline void require(bool holds, const std::string &what) {
	if (!holds) throw std::runtime_error(what);
}

inline int blocks_for(int n) { return (n + BLOCK_SIZE - 1) / BLOCK_SIZE; }
