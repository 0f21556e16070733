#include "gain.cuh"

namespace {
__global__ void read_gain(int *out) { *out = gain[1]; }
}
