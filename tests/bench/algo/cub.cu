// Times CUB on the cases of cases.go, in the same way. Each line has a case, a kind of key, a length and microseconds.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cub/cub.cuh>
#include <functional>
#include <vector>

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

template <class T> static T *allocate(size_t n) {
  T *p;
  check(cudaMalloc(&p, n * sizeof(T)));
  return p;
}

__global__ void generate(int kind, int n, uint32_t *narrow, uint64_t *wide, float *values, bool *mask) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uint64_t h = (i + 1) * 0x9e3779b97f4a7c15;
  h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9;
  h = (h ^ h >> 27) * 0x94d049bb133111eb;
  h ^= h >> 31;
  uint64_t keys[] = {h, 0x700000007, h % 16 * 0x1111111111111111, i / 50 * (4293 * 0x100000001ull)};
  wide[i] = keys[kind];
  narrow[i] = keys[kind] >> 32;
  values[i] = (h >> 8 & 0xffffff) / 16777216.0f;
  mask[i] = narrow[i] & 1;
}

int main(int, char **argv) {
  const int most = atoi(argv[1]), small = 1000;
  auto narrow = allocate<uint32_t>(most), grouped = allocate<uint32_t>(most), out32 = allocate<uint32_t>(most);
  auto wide = allocate<uint64_t>(most), out64 = allocate<uint64_t>(most), more64 = allocate<uint64_t>(most);
  auto values = allocate<float>(most), sums = allocate<float>(most);
  auto mask = allocate<bool>(most);
  auto counts = allocate<int>(256);
  const size_t room = 24ull * most + (1 << 20);
  void *scratch = allocate<char>(room);
  cudaStream_t s;
  cudaEvent_t start, stop;
  check(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));

  const char *kinds[] = {"uniform", "all equal", "16 keys", "sorted"};
  for (int n : {most, small}) {
    for (int kind = 0; kind < (n == small ? 1 : 4); kind++) {
      generate<<<(n + 255) / 256, 256, 0, s>>>(kind, n, narrow, wide, values, mask);
      size_t size = room;
      check(cub::DeviceRadixSort::SortKeys(scratch, size, narrow, grouped, n, 0, 32, s));
      auto measure = [&](const char *name, std::function<cudaError_t()> call) {
        std::vector<double> times;
        for (int round = 0; round < 9; round++) {
          if (n == small) {
            const int calls = 200;
            auto before = std::chrono::steady_clock::now();
            for (int i = 0; i < calls; i++) check(call());
            check(cudaStreamSynchronize(s));
            times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - before).count() / calls);
            continue;
          }
          float ms;
          check(cudaMemcpyAsync(out64, wide, n * sizeof *wide, cudaMemcpyDefault, s));
          check(cudaEventRecord(start, s));
          check(call());
          check(cudaEventRecord(stop, s));
          check(cudaEventSynchronize(stop));
          check(cudaEventElapsedTime(&ms, start, stop));
          times.push_back(ms * 1000);
        }
        std::sort(times.begin(), times.end());
        printf("%s\t%s\t%d\t%.2f\n", name, kinds[kind], n, times[times.size() / 2]);
      };
#define CASE(name, function, ...) measure(name, [&] { return cub::function(scratch, size = room, __VA_ARGS__, s); })
      CASE("sum, uint32", DeviceReduce::Sum, narrow, out32, n);
      CASE("sum, float32", DeviceReduce::Sum, values, sums, n);
      CASE("min, uint32", DeviceReduce::Min, narrow, out32, n);
      CASE("prefix sum, uint32", DeviceScan::InclusiveSum, narrow, out32, n);
      CASE("prefix sum, float32", DeviceScan::InclusiveSum, values, sums, n);
      CASE("prefix sum, uint64", DeviceScan::InclusiveSum, wide, more64, n);
      CASE("select", DeviceSelect::Flagged, narrow, mask, out32, counts, n);
      CASE("sum by key", DeviceReduce::ReduceByKey, grouped, out32, values, sums, counts, cuda::std::plus<>{}, n);
      CASE("histogram", DeviceHistogram::HistogramEven, narrow, counts, 257, 0ll, 1ll << 32, n);
      CASE("sort, uint32", DeviceRadixSort::SortKeys, narrow, out32, n, 0, 32);
      CASE("sort, uint64", DeviceRadixSort::SortKeys, wide, out64, n, 0, 64);
      CASE("sort pairs, uint32", DeviceRadixSort::SortPairs, narrow, out32, values, sums, n, 0, 32);
      CASE("sort pairs, uint64", DeviceRadixSort::SortPairs, wide, out64, wide, more64, n, 0, 64);
      CASE("top 100", DeviceRadixSort::SortKeys, narrow, out32, n, 0, 32);
    }
  }
}
