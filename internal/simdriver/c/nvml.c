// The functions of NVML that package metrics and cudagen doctor call. An injected fault's code is returned as NVML's own.
#include "sim.h"

// These have no header: their callers find them by name.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6, VERSION_MISMATCH = 25 };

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

EXPORT int nvmlSystemGetDriverVersion(char *out, unsigned size) {
  ENTER_STARTED();
  snprintf(out, size, "simulated");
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
  if (out->version != (sizeof *out | 2 << 24)) return VERSION_MISMATCH;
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
