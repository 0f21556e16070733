// Devices that each belong to one test, with a limit of their own. lease.go documents the exported functions.
#include "sim.h"

// These have no header: their callers find them by name.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static struct {
  bool leased, limited, ruined;
  size_t limit, in_use; // bytes as they were asked for, so that a limit is exact whatever pools reserve
} devices[DEVICES];

bool is_leased(int device) { return devices[device].leased; }

void count_in_use(int device, int64_t bytes) { devices[device].in_use += bytes; }

void note_ruin(int device) { devices[device].ruined = true; }

void apply_limit(int device, size_t *available, size_t *total) {
  if (!devices[device].limited) return;
  *total = MIN(*total, devices[device].limit);
  *available = MIN(*available, *total - MIN(*total, devices[device].in_use));
}

CUresult check_limit(int device, size_t size) {
  size_t available = SIZE_MAX, total = SIZE_MAX;
  apply_limit(device, &available, &total);
  return size <= available ? CUDA_SUCCESS : fail(CUDA_ERROR_OUT_OF_MEMORY, "%zu more bytes exceed the test's limit of %zu", size, total);
}

EXPORT void simSetVersion(int to) {
  LOCKED();
  version = to;
}

// A device on which an earlier test has left something still has its context, and is passed over.
EXPORT int simLease(void) {
  LOCKED();
  for (int d = 0; d < DEVICES; d++) {
    if (devices[d].leased || contexts[d].retains) continue;
    devices[d].leased = true;
    device_count = MAX(device_count, d + 1);
    pools_reset(d);
    graph_memory_reset(d);
    if (devices[d].ruined) devices[d].in_use = device_bytes[d] = 0; // nothing could be freed
    devices[d].ruined = false;
    return d;
  }
  return -1;
}

EXPORT void simEndLease(int device) {
  LOCKED();
  devices[device].leased = devices[device].limited = false;
}

EXPORT void simLimitMemory(int device, u64 bytes) {
  LOCKED();
  devices[device].limited = true;
  devices[device].limit = bytes;
}
