// Devices that describe themselves like an H100 with less memory.
#include "sim.h"

#ifdef _WIN32
#define SHARES 0
#else
#define SHARES 1
#endif
#define A(name) [CU_DEVICE_ATTRIBUTE_##name]

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
  A(MAX_THREADS_PER_BLOCK) = 1024, A(MAX_BLOCK_DIM_X) = 1024, A(MAX_BLOCK_DIM_Y) = 1024, A(MAX_BLOCK_DIM_Z) = 64,
  A(MAX_GRID_DIM_X) = INT32_MAX, A(MAX_GRID_DIM_Y) = 65535, A(MAX_GRID_DIM_Z) = 65535, A(WARP_SIZE) = 32,
  A(MAX_SHARED_MEMORY_PER_BLOCK) = 49152, A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = 232448,
  A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = 233472, A(RESERVED_SHARED_MEMORY_PER_BLOCK) = 1024,
  A(TOTAL_CONSTANT_MEMORY) = 65536, A(MAX_PITCH) = INT32_MAX, A(TEXTURE_ALIGNMENT) = 512, A(TEXTURE_PITCH_ALIGNMENT) = 32,
  A(MAX_REGISTERS_PER_BLOCK) = 65536, A(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
  A(MULTIPROCESSOR_COUNT) = 132, A(MAX_THREADS_PER_MULTIPROCESSOR) = 2048, A(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
  A(CLOCK_RATE) = 1980000, A(MEMORY_CLOCK_RATE) = 2619000, A(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
  A(L2_CACHE_SIZE) = 52428800, A(COMPUTE_CAPABILITY_MAJOR) = 9, A(COMPUTE_CAPABILITY_MINOR) = 0,
  A(COOPERATIVE_LAUNCH) = 1, A(CLUSTER_LAUNCH) = 1,
  A(GPU_OVERLAP) = 1, A(ASYNC_ENGINE_COUNT) = 3, A(CONCURRENT_KERNELS) = 1, A(STREAM_PRIORITIES_SUPPORTED) = 1,
  A(UNIFIED_ADDRESSING) = 1, A(CAN_MAP_HOST_MEMORY) = 1, A(HOST_REGISTER_SUPPORTED) = 1,
  A(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) = 1, A(MANAGED_MEMORY) = 1, A(CONCURRENT_MANAGED_ACCESS) = 1,
  A(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) = 1, A(MEMORY_POOLS_SUPPORTED) = 1,
  A(HOST_NUMA_MEMORY_POOLS_SUPPORTED) = 1, A(HOST_MEMORY_POOLS_SUPPORTED) = 1, A(NUMA_ID) = -1,
  A(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) = SHARES, A(IPC_EVENT_SUPPORTED) = SHARES,
  A(MEMPOOL_SUPPORTED_HANDLE_TYPES) = SHARES * CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
};

static struct {
  bool set;
  int value;
} overrides[DEVICES][CU_DEVICE_ATTRIBUTE_MAX];

int device_count = 2;
size_t device_bytes[DEVICES];

// CU_DEVICE_ATTRIBUTE_MAX of the simulated release.
static int attribute_limit(void) {
  static const int limits[][2] = {
    {12000, 130}, {12010, 133}, {12020, 135}, {12040, 135},
    {12060, 136}, {12080, 144}, {12090, 144}, {13000, 148}, {13010, 149}, {13020, 149},
  };
  for (size_t i = 0; i < LENGTH(limits); i++)
    if (version <= limits[i][0]) return limits[i][1];
  return CU_DEVICE_ATTRIBUTE_MAX;
}

int device_attribute(int device, CUdevice_attribute attribute) {
  if (overrides[device][attribute].set) return overrides[device][attribute].value;
  return attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? (0x18 + device) % 256 : attributes[attribute];
}

bool override_attribute(int device, int attribute, int value) {
  if (device < 0 || device >= device_count || attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) return false;
  overrides[device][attribute].set = true;
  overrides[device][attribute].value = value;
  return true;
}

void clear_overrides(void) { memset(overrides, 0, device_count * sizeof *overrides); }

CUresult check_device(int device) {
  return device >= 0 && device < device_count ? CUDA_SUCCESS : fail(CUDA_ERROR_INVALID_DEVICE, "no device %d", device);
}

CUresult require_feature(int device, CUdevice_attribute feature) {
  if (device_attribute(device, feature)) return CUDA_SUCCESS;
  return fail(CUDA_ERROR_NOT_SUPPORTED, "attribute %d of device %d is 0", feature, device);
}

API cuInit(unsigned flags) {
  ENTER_AS(0, BEFORE_INIT);
  REQUIRE(!flags);
  initialized = true;
  return CUDA_SUCCESS;
}

API cuDriverGetVersion(int *out) {
  ENTER_AS(0, BEFORE_INIT);
  REQUIRE(out);
  *out = version;
  return CUDA_SUCCESS;
}

// NVRTC calls this, without checking that it is there, to reach the driver's cache.
API cuGetExportTable(const void **table, const CUuuid *id) {
  (void)id;
  *table = NULL;
  return CUDA_ERROR_NOT_SUPPORTED;
}

API cuDeviceGetCount(int *out) {
  ENTER();
  REQUIRE(out);
  *out = device_count;
  return CUDA_SUCCESS;
}

API cuDeviceGet(CUdevice *out, int ordinal) {
  ENTER();
  REQUIRE(out);
  TRY(check_device(ordinal));
  *out = ordinal;
  return CUDA_SUCCESS;
}

API cuDeviceGetName(char *out, int size, CUdevice device) {
  ENTER();
  REQUIRE(out && size > 0);
  TRY(check_device(device));
  snprintf(out, size, "Simulated GPU %d", device);
  return CUDA_SUCCESS;
}

CUuuid device_uuid(int device) {
  CUuuid uuid;
  for (int i = 0; i < 16; i++) uuid.bytes[i] = (char)(0x51 + 29 * i + 0x80 * device);
  uuid.bytes[15] ^= (char)(device / 2);
  return uuid;
}

static CUresult get_uuid(CUuuid *out, CUdevice device) {
  REQUIRE(out);
  TRY(check_device(device));
  *out = device_uuid(device);
  return CUDA_SUCCESS;
}

API cuDeviceGetUuid(CUuuid *out, CUdevice device) {
  ENTER();
  return get_uuid(out, device);
}

API cuDeviceGetUuid_v2(CUuuid *out, CUdevice device) {
  ENTER();
  return get_uuid(out, device);
}

API cuDeviceGetAttribute(int *out, CUdevice_attribute attribute, CUdevice device) {
  ENTER();
  TRY(check_device(device));
  REQUIRE(out && (int)attribute > 0 && (int)attribute < attribute_limit());
  *out = device_attribute(device, attribute);
  return CUDA_SUCCESS;
}

API cuDeviceTotalMem_v2(size_t *out, CUdevice device) {
  ENTER();
  REQUIRE(out);
  TRY(check_device(device));
  *out = CAPACITY;
  return CUDA_SUCCESS;
}

API cuDeviceCanAccessPeer(int *out, CUdevice device, CUdevice peer) {
  ENTER();
  REQUIRE(out);
  TRY(check_device(device));
  TRY(check_device(peer));
  *out = device != peer && device_attribute(device, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
  return CUDA_SUCCESS;
}

API cuMemGetInfo_v2(size_t *available, size_t *total) {
  ENTER();
  CURRENT(c);
  size_t room = CAPACITY - MIN(CAPACITY, device_bytes[c->device]), capacity = CAPACITY;
  apply_limit(c->device, &room, &capacity);
  if (available) *available = room;
  if (total) *total = capacity;
  return CUDA_SUCCESS;
}
