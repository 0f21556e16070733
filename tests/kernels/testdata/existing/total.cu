// Adds up squares with Thrust.
#include <cassert>
#include <iostream>

#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include "helpers.h"

struct Range {
	int from, count;
};

__global__ void squares(long *out, Range range) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	assert(out);
	if (i < range.count) out[i] = long(range.from + i) * (range.from + i);
}

int main() {
	thrust::device_vector<long> values(1000);
	squares<<<blocks_for(1000), BLOCK_SIZE>>>(thrust::raw_pointer_cast(values.data()), Range{0, 1000});
	CHECK_LAUNCH;
	std::cout << thrust::reduce(values.begin(), values.end()) << '\n';
}
