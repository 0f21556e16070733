// These kernels keep to the PTX that the simulated driver runs.
#include <stdint.h>

struct Body {
	float mass;
	int2 cell;
	uint8_t flags;
};

struct Span {
	const int *data;
	int padding;
};

struct Bits {
	unsigned low : 3;
	int delta : 5;
	bool on : 1;
	union {
		uint32_t whole;
		uint8_t parts[4];
	};
};

enum class Step : uint8_t { none, far = 200 };

extern "C" __global__ void saxpy(float a, const float *x, float *y, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) y[i] += a * x[i];
}

namespace physics {
__global__ void shift(Body *bodies, Step step, Body by) { bodies[threadIdx.x].cell.y += int(step) + by.cell.y; }
}

__global__ void peek(int *out, Span span) { *out = span.data[span.padding]; }

__global__ void is_null(int *out, const float4 *p) { *out = p == nullptr; }

__global__ void poke(void *p) { *(char *)p = 7; }

__global__ void keep_bits(Bits *) {}

#define FOUR(n) int8_t a##n, double b##n, short c##n, int d##n
#define STORE(n) out[4 * n] = a##n, out[4 * n + 1] = b##n, out[4 * n + 2] = c##n, out[4 * n + 3] = d##n
__global__ void wide(double *out, FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)) {
	STORE(0), STORE(1), STORE(2), STORE(3), STORE(4), STORE(5), STORE(6), STORE(7);
}

__global__ void empty(float *, float *, float, int) {}
