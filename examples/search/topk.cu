// A stored vector, by its row in the file, and its dot product with a query. A row of -1 is an empty place.
struct Match {
  int row;
  float score;
};

constexpr unsigned all_lanes = ~0u;
constexpr int lanes = 32, loads = 8;

__device__ Match match_at(const float *scores, unsigned i) { return {int(i), scores[i]}; }
__device__ Match match_at(const Match *matches, unsigned i) { return matches[i]; }

// Keeps the best k of each span of each list, best first. Of equal scores the earlier wins, and those that are not finite are left out.
// A block is one warp: its x is the span, and its y the list. k is at most 32.
template <class Candidate> __global__ void best(const Candidate *lists, int length, int span, int k, Match *kept) {
  const Candidate *list = lists + size_t(blockIdx.y) * length;
  const unsigned lane = threadIdx.x, start = blockIdx.x * span, end = min(start + span, unsigned(length));
  const float infinity = __int_as_float(0x7f800000);
  const Match empty = {-1, -infinity};

  Match mine = empty;     // lane i holds the i-th best so far
  float bar = -infinity;  // the score of the k-th
  for (unsigned i = start; i < end; i += loads * lanes) {
    Match next[loads];  // several at once, to keep the memory busy
#pragma unroll
    for (int j = 0; j < loads; j++) {
      unsigned at = i + j * lanes + lane;
      next[j] = at < end ? match_at(list, at) : empty;
    }
#pragma unroll
    for (Match m : next) {
      for (unsigned better = __ballot_sync(all_lanes, m.score > bar && m.score < infinity); better; better &= better - 1) {
        int from = __ffs(better) - 1;
        Match entrant = {__shfl_sync(all_lanes, m.row, from), __shfl_sync(all_lanes, m.score, from)};
        Match above = {__shfl_up_sync(all_lanes, mine.row, 1), __shfl_up_sync(all_lanes, mine.score, 1)};
        if (entrant.score > mine.score) mine = lane > 0 && entrant.score > above.score ? above : entrant;
        bar = __shfl_sync(all_lanes, mine.score, k - 1);
        better &= __ballot_sync(all_lanes, m.score > bar) | 1u << from;
      }
    }
  }
  if (lane < k) kept[(size_t(blockIdx.y) * gridDim.x + blockIdx.x) * k + lane] = mine;
}

template __global__ void best(const float *, int, int, int, Match *);
template __global__ void best(const Match *, int, int, int, Match *);
