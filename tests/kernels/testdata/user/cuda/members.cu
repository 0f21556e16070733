// But for mark, these kernels keep to the PTX that the simulated driver runs.
#include <cuda/std/span>

struct Pair {
	const int *values[2];
	int index;
};

struct Job {
	Pair pair;
	cuda::std::span<int> out;
	unsigned shift : 4;
	union {
		const int *extra;
		long long plain;
	};
	bool is_plain;
};

struct __attribute__((packed)) Packed {
	char index;
	int *to;
};

__global__ void run(Job job) {
	job.out.back() = (job.pair.values[0][job.pair.index] + *job.pair.values[1] << job.shift) + (job.is_plain ? job.plain : *job.extra);
}

__global__ void lengths(cuda::std::span<const float> any, cuda::std::span<int, 2> out) { out[1] = any.size(); }

__global__ void mark(Packed p) { p.to[p.index] = 9; }
