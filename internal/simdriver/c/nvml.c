// The functions of NVML that package metrics and cudagen doctor call, and those whose habits the bindings mend.
// An injected fault's code is returned as NVML's own.
#include "sim.h"

// These have no header: their callers find them by name.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, FUNCTION_NOT_FOUND = 13 };

// As on a real machine, NVML's order is not the driver's. A device also answers as a MIG instance, which has only its memory.
typedef uintptr_t Handle;
#define WHOLE(device) ((Handle)(2 * (DEVICES - (device))))
#define IS_PART(handle) ((handle) % 2)

static int users;

#define ENTER_STARTED()       \
  ENTER_AS(0, BEFORE_INIT);   \
  if (!users) return UNINITIALIZED
#define ENTER_DEVICE(handle, may_be_part)      \
  ENTER_STARTED();                             \
  int device = DEVICES - (int)((handle) / 2);  \
  if (device < 0 || device >= device_count || (IS_PART(handle) && !(may_be_part))) return INVALID_ARGUMENT

EXPORT int nvmlInit_v2(void) {
  ENTER_AS(0, BEFORE_INIT);
  users++;
  return 0;
}

EXPORT int nvmlShutdown(void) {
  ENTER_STARTED();
  users--;
  return 0;
}

EXPORT int nvmlSystemGetCudaDriverVersion(int *out) {
  ENTER_STARTED();
  *out = version;
  return 0;
}

static const char *driver_name(void) { return getenv("CUDAGEN_SIM_DRIVER") ?: "simulated"; }

EXPORT int nvmlSystemGetDriverVersion(char *out, unsigned size) {
  ENTER_STARTED();
  snprintf(out, size, "%s", driver_name());
  return 0;
}

EXPORT int nvmlDeviceGetHandleByUUID(const char *text, Handle *out) {
  ENTER_STARTED();
  bool part = !strncmp(text, "MIG-", 4);
  if (!part && strncmp(text, "GPU-", 4)) return INVALID_ARGUMENT;
  for (int device = 0; device < device_count; device++) {
    CUuuid uuid = device_uuid(device);
    char digits[40], *end = digits;
    for (int i = 0; i < 16; i++) end += sprintf(end, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", (unsigned char)uuid.bytes[i]);
    if (strcmp(text + 4, digits)) continue;
    *out = WHOLE(device) + part;
    return 0;
  }
  return NOT_FOUND;
}

EXPORT int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Handle handle, Handle *out) {
  ENTER_DEVICE(handle, true);
  *out = WHOLE(device);
  return IS_PART(handle) ? 0 : INVALID_ARGUMENT;
}

typedef struct {
  unsigned version;
  u64 total, reserved, free, used;
} Memory;

EXPORT int nvmlDeviceGetMemoryInfo_v2(Handle handle, Memory *out) {
  ENTER_DEVICE(handle, true);
  if (out->version != (sizeof *out | 2 << 24)) return FUNCTION_NOT_FOUND;
  size_t room = CAPACITY - MIN(CAPACITY, device_bytes[device]), total = CAPACITY;
  apply_limit(device, &room, &total);
  *out = (Memory){out->version, total, 0, room, total - room};
  return 0;
}

// The other readings are made up, and do not change.

EXPORT int nvmlDeviceGetUtilizationRates(Handle handle, unsigned percent[2]) {
  ENTER_DEVICE(handle, false);
  percent[0] = 50;
  percent[1] = 25;
  return 0;
}

EXPORT int nvmlDeviceGetTemperature(Handle handle, int sensor, unsigned *degrees) {
  ENTER_DEVICE(handle, false);
  *degrees = 40;
  return sensor ? INVALID_ARGUMENT : 0;
}

EXPORT int nvmlDeviceGetPowerUsage(Handle handle, unsigned *milliwatts) {
  ENTER_DEVICE(handle, false);
  *milliwatts = 120500;
  return 0;
}

EXPORT int nvmlDeviceGetEnforcedPowerLimit(Handle handle, unsigned *milliwatts) {
  ENTER_DEVICE(handle, false);
  *milliwatts = 700000;
  return 0;
}

EXPORT int nvmlDeviceGetSupportedMemoryClocks(Handle handle, unsigned *count, unsigned *clocks) {
  ENTER_DEVICE(handle, false);
  unsigned room = *count;
  *count = 2;
  if (room < 2) return INSUFFICIENT_SIZE;
  clocks[0] = 2619;
  clocks[1] = 1593;
  return 0;
}

// As in the real library, the count is set only if it goes in as 0.
static int list_devices(int except, unsigned *count, Handle *out) {
  unsigned found = 0;
  for (int device = 0; device < device_count; device++)
    if (device != except && found++ < *count) out[found - 1] = WHOLE(device);
  if (!*count) *count = found;
  return 0;
}

EXPORT int nvmlSystemGetTopologyGpuSet(unsigned cpu, unsigned *count, Handle *out) {
  ENTER_STARTED();
  return (void)cpu, list_devices(-1, count, out);
}

EXPORT int nvmlDeviceGetTopologyNearestGpus(Handle handle, int level, unsigned *count, Handle *out) {
  ENTER_DEVICE(handle, false);
  return (void)level, list_devices(device, count, out);
}

// As in the real library, too short an array is filled, and nothing says that there are more.
EXPORT int nvmlDeviceGetSamples(Handle handle, int kind, u64 since, int *type, unsigned *count, u64 (*samples)[2]) {
  ENTER_DEVICE(handle, false);
  (void)kind;
  *type = 1;
  *count = samples ? MIN(*count, 120) : 120;
  for (unsigned i = 0; samples && i < *count; i++) samples[i][0] = since + 1 + i, samples[i][1] = 120500;
  return 0;
}

// Drivers from 535.43 to 535.86 have a further member.
static int list_processes(unsigned *count, char *out) {
  unsigned major = 0, minor = 0, room = *count;
  sscanf(driver_name(), "%u.%u", &major, &minor);
  struct { unsigned pid, unused; u64 memory; unsigned instances[2]; u64 protected_memory; } process = {100, 0, 7, {~0u, ~0u}, 0};
  size_t size = major == 535 && minor <= 86 ? 32 : 24;
  if ((*count = 3) > room) return INSUFFICIENT_SIZE;
  for (int i = 0; i < 3; i++, process.pid++) memcpy(out + i * size, &process, size);
  return 0;
}

#define PROCESSES(kind)                                                                             \
  EXPORT int nvmlDeviceGet##kind##RunningProcesses_v3(Handle handle, unsigned *count, char *out) { \
    ENTER_DEVICE(handle, true);                                                                     \
    return list_processes(count, out);                                                              \
  }
PROCESSES(Compute)
PROCESSES(Graphics)
PROCESSES(MPSCompute)
