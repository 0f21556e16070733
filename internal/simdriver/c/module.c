// Modules, the attributes of their kernels, and launches.
#include "ptx.h"

#include <ctype.h>

typedef struct Module {
  Owner owner;
  Program program;
  int references; // the handle, and each launch that is in flight or in a graph
  bool unloaded;
} Module;

static void release(Module *m) {
  if (--m->references) return;
  ptx_free(&m->program);
  free(m);
}

void kernel_hold(Kernel *k, int change) {
  if (change > 0) k->module->references++;
  else release(k->module);
}

bool kernel_unloaded(const Kernel *k) { return k->module->unloaded; }

// Cubins and fatbins give themselves away within their first bytes.
static bool is_text(const unsigned char *image) {
  for (int i = 0; i < 4 && image[i]; i++)
    if (!isprint(image[i]) && !isspace(image[i])) return false;
  return *image;
}

// The newest PTX that the simulated release reads: 8.0 with 12.0, up to 8.8 with 12.9, then 9.0 with 13.0.
static int newest_ptx(void) {
  int minor = version % 1000 / 10;
  return (version / 1000 - 4) * 10 + minor - (version < 13000 && minor >= 6);
}

static CUresult compile(const char *image, Program *out) {
  if (!is_text((const unsigned char *)image)) return cubin_parse(image, thread.device, out);
  if (!ptx_parse(image, out)) return fail(CUDA_ERROR_INVALID_PTX, "%s", out->error);
  if (out->ptx_version <= newest_ptx() && out->target <= 90) return CUDA_SUCCESS;
  ptx_free(out);
  snprintf(out->error, sizeof out->error, "error: unsupported .version %d.%d or .target sm_%d", out->ptx_version / 10,
           out->ptx_version % 10, out->target);
  return fail(out->ptx_version > newest_ptx() ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX, "%s", out->error);
}

// The size option is overwritten with the length of what was written.
static void write_log(unsigned count, const CUjit_option *options, void **values, CUjit_option buffer_option,
                      CUjit_option size_option, const char *text) {
  char *buffer = NULL;
  void **size = NULL;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == buffer_option) buffer = values[i];
    if (options[i] == size_option) size = &values[i];
  }
  if (!buffer || !size || !(unsigned)(uintptr_t)*size) return;
  snprintf(buffer, (unsigned)(uintptr_t)*size, "%s%s", *text ? "ptxas application ptx input, " : "", text);
  *size = (void *)(uintptr_t)strlen(buffer);
}

static CUresult load(CUmodule *out, const void *image, unsigned count, CUjit_option *options, void **values) {
  CURRENT(c);
  REQUIRE(out && image && (!count || (options && values)));
  for (unsigned i = 0; i < count; i++) REQUIRE((unsigned)options[i] < CU_JIT_NUM_OPTIONS);
  Program program = {0};
  CUresult result = compile(image, &program);
  write_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  write_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, program.error);
  TRY(result);
  Module *m = NEW(Module);
  *m = (Module){.owner = owned_by(c), .program = program, .references = 1};
  for (Kernel *k = program.kernels; k < program.kernels + program.count; k++) {
    k->module = m;
    k->handle = handle_open(FUNCTION, k);
  }
  *out = handle_open(MODULE, m);
  return CUDA_SUCCESS;
}

API cuModuleLoadData(CUmodule *out, const void *image) {
  ENTER();
  return load(out, image, 0, NULL, NULL);
}

API cuModuleLoadDataEx(CUmodule *out, const void *image, unsigned count, CUjit_option *options, void **values) {
  ENTER();
  return load(out, image, count, options, values);
}

API cuModuleUnload(CUmodule handle) {
  ENTER_WITH_EFFECT(RELEASES, cuModuleUnload(handle));
  CURRENT(c);
  FIND(Module, m, MODULE, handle);
  TRY(check_owner(m->owner));
  TRY(unsafe_call());
  for (size_t i = 0; i < m->program.count; i++) handle_close(FUNCTION, m->program.kernels[i].handle);
  handle_close(MODULE, handle);
  m->unloaded = true;
  release(m);
  return CUDA_SUCCESS;
}

API cuModuleGetFunction(CUfunction *out, CUmodule handle, const char *name) {
  ENTER();
  FIND(Module, m, MODULE, handle);
  TRY(check_owner(m->owner));
  REQUIRE(out && name);
  for (size_t i = 0; i < m->program.count; i++) {
    if (strcmp(m->program.kernels[i].name, name)) continue;
    *out = m->program.kernels[i].handle;
    return CUDA_SUCCESS;
  }
  return fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel of that name");
}

API cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name) {
  ENTER();
  FIND(Module, m, MODULE, handle);
  TRY(check_owner(m->owner));
  return find_variable(&m->program, name, address, size);
}

API cuModuleGetFunctionCount(unsigned *count, CUmodule handle) {
  ENTER_SINCE(12040);
  FIND(Module, m, MODULE, handle);
  REQUIRE(count);
  *count = m->program.count;
  return CUDA_SUCCESS;
}

API cuModuleEnumerateFunctions(CUfunction *out, unsigned count, CUmodule handle) {
  ENTER_SINCE(12040);
  FIND(Module, m, MODULE, handle);
  REQUIRE(out);
  for (size_t i = 0; i < MIN(count, m->program.count); i++) out[i] = m->program.kernels[i].handle;
  return CUDA_SUCCESS;
}

#define KERNEL(name, handle)             \
  FIND(Kernel, name, FUNCTION, handle); \
  TRY(check_owner(name->module->owner))
#define LIMIT(name) ((size_t)device_attribute(k->module->owner.context->device, CU_DEVICE_ATTRIBUTE_##name))

API cuFuncGetName(const char **out, CUfunction handle) {
  ENTER_SINCE(12030);
  KERNEL(k, handle);
  REQUIRE(out);
  *out = k->name;
  return CUDA_SUCCESS;
}

API cuFuncGetParamCount(CUfunction handle, size_t *count) {
  ENTER_SINCE(13020);
  KERNEL(k, handle);
  REQUIRE(count);
  *count = k->param_count;
  return CUDA_SUCCESS;
}

API cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *size) {
  ENTER_SINCE(12040);
  KERNEL(k, handle);
  REQUIRE(offset && index < k->param_count);
  *offset = k->params[index].offset;
  if (size) *size = k->params[index].size;
  return CUDA_SUCCESS;
}

API cuFuncGetAttribute(int *out, CUfunction_attribute attribute, CUfunction handle) {
  ENTER();
  KERNEL(k, handle);
  REQUIRE(out && (unsigned)attribute < (version < 13030 ? 16 : CU_FUNC_ATTRIBUTE_MAX));
  int values[CU_FUNC_ATTRIBUTE_MAX] = {
    [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = k->max_threads,
    [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = k->shared_bytes,
    [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = k->local_bytes,
    [CU_FUNC_ATTRIBUTE_NUM_REGS] = 16,
    [CU_FUNC_ATTRIBUTE_PTX_VERSION] = k->module->program.target,
    [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90,
    [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = k->max_dynamic_shared,
    [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = k->carveout,
  };
  *out = values[attribute];
  return CUDA_SUCCESS;
}

API cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  ENTER();
  KERNEL(k, handle);
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    REQUIRE(value >= 0 && value + k->shared_bytes <= LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    k->max_dynamic_shared = value;
  } else if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    k->large_clusters = value;
  } else {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 && value <= 100);
    k->carveout = value;
  }
  return CUDA_SUCCESS;
}

static CUresult find_packed_arguments(const Kernel *k, void **extra, const void **out) {
  const size_t *size = NULL;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) size = extra[1];
    else *out = extra[1];
  }
  REQUIRE(!k->param_bytes || (*out && size && *size >= k->param_bytes));
  if (size && *size > k->param_bytes) return fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "more argument bytes than the kernel takes");
  return CUDA_SUCCESS;
}

static int active_blocks(const Kernel *k, int threads, size_t shared) {
  if (threads > k->max_threads || shared > (size_t)k->max_dynamic_shared) return 0;
  size_t by_threads = LIMIT(MAX_THREADS_PER_MULTIPROCESSOR) / round_up(threads, 32);
  size_t by_memory = LIMIT(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / round_up(shared + k->shared_bytes + KIB, 128);
  return MIN(MIN(by_threads, by_memory), LIMIT(MAX_BLOCKS_PER_MULTIPROCESSOR));
}

static unsigned largest_cluster(const Kernel *k) { return k->large_clusters ? 16 : 8; }

// Blocks run one after another, so a launch with attributes is checked, and is right only if they do not wait for each other.
static CUresult check_attribute(const Kernel *k, const CUlaunchConfig *c, const CUlaunchAttribute *a, Op *op) {
  int device = k->module->owner.context->device;
  if (a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && (op->launch.cooperative = a->value.cooperative)) {
    TRY(require_feature(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH));
    u64 most = active_blocks(k, c->blockDimX * c->blockDimY * c->blockDimZ, c->sharedMemBytes) * LIMIT(MULTIPROCESSOR_COUNT);
    if ((u64)c->gridDimX * c->gridDimY * c->gridDimZ > most) return fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks");
  } else if (a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    TRY(require_feature(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH));
    unsigned x = a->value.clusterDim.x, y = a->value.clusterDim.y, z = a->value.clusterDim.z;
    if (!x || !y || !z || c->gridDimX % x || c->gridDimY % y || c->gridDimZ % z || (u64)x * y * z > largest_cluster(k))
      return fail(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster is too large, or does not divide the grid");
    memcpy(op->launch.cluster, (unsigned[]){x, y, z}, sizeof op->launch.cluster);
  } else {
    REQUIRE(a->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE || a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  }
  return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *c, CUfunction handle, void **arguments, void **extra) {
  unsigned gx = c->gridDimX, gy = c->gridDimY, gz = c->gridDimZ, bx = c->blockDimX, by = c->blockDimY, bz = c->blockDimZ;
  unsigned shared = c->sharedMemBytes;
  WORK_ON(s, c->hStream);
  KERNEL(k, handle);
  if (k->module->owner.context != s->owner.context)
    return fail(CUDA_ERROR_INVALID_HANDLE, "the kernel and the stream belong to different contexts");
  REQUIRE(gx && gy && gz && bx && by && bz);
  REQUIRE(gx <= LIMIT(MAX_GRID_DIM_X) && gy <= LIMIT(MAX_GRID_DIM_Y) && gz <= LIMIT(MAX_GRID_DIM_Z));
  REQUIRE(bx <= LIMIT(MAX_BLOCK_DIM_X) && by <= LIMIT(MAX_BLOCK_DIM_Y) && bz <= LIMIT(MAX_BLOCK_DIM_Z));
  REQUIRE(bx * by * bz <= (unsigned)k->max_threads && shared <= (unsigned)k->max_dynamic_shared);
  REQUIRE(!(arguments && extra) && (arguments || extra || !k->param_count));
  Op shape = {.launch = {{gx, gy, gz}, {bx, by, bz}, shared}};
  for (unsigned i = 0; i < c->numAttrs; i++) TRY(check_attribute(k, c, &c->attrs[i], &shape));
  const void *packed = NULL;
  if (extra) TRY(find_packed_arguments(k, extra, &packed));
  for (size_t i = 0; arguments && i < k->param_count; i++) REQUIRE(arguments[i]);

  Op *op = op_new(run_kernel, k->param_bytes);
  op->launch = shape.launch;
  if (packed) memcpy(op->data, packed, k->param_bytes);
  for (size_t i = 0; arguments && i < k->param_count; i++) memcpy(op->data + k->params[i].offset, arguments[i], k->params[i].size);
  kernel_hold(op->kernel = k, 1);
  submit(s, op);
  return CUDA_SUCCESS;
}

API cuLaunchKernel(CUfunction handle, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, CUstream stream, void **arguments, void **extra) {
  ENTER();
  return launch(&(CUlaunchConfig){gx, gy, gz, bx, by, bz, shared, stream, NULL, 0}, handle, arguments, extra);
}

API cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction handle, void **arguments, void **extra) {
  ENTER();
  REQUIRE(config && (config->attrs || !config->numAttrs));
  return launch(config, handle, arguments, extra);
}

API cuOccupancyMaxPotentialClusterSize(int *out, CUfunction handle, const CUlaunchConfig *config) {
  ENTER();
  CURRENT(c);
  KERNEL(k, handle);
  REQUIRE(out && config);
  *out = largest_cluster(k);
  return CUDA_SUCCESS;
}

API cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out, CUfunction handle, int threads, size_t shared) {
  ENTER();
  CURRENT(c);
  KERNEL(k, handle);
  REQUIRE(out && threads > 0);
  *out = active_blocks(k, threads, shared);
  return CUDA_SUCCESS;
}

API cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction handle, CUoccupancyB2DSize shared_for, size_t shared,
                                     int limit) {
  ENTER();
  CURRENT(c);
  KERNEL(k, handle);
  REQUIRE(grid && block && limit >= 0);
  int most = limit ? MIN(limit, k->max_threads) : k->max_threads, best_blocks = 0, best_threads = 0;
  kernel_hold(k, 1);
  for (int threads = most; threads > 0; threads = (threads - 1) / 32 * 32) {
    if (shared_for) {
      pthread_mutex_unlock(&lock);
      shared = shared_for(threads);
      pthread_mutex_lock(&lock);
    }
    int blocks = active_blocks(k, threads, shared);
    if (blocks * threads > best_blocks * best_threads) best_blocks = blocks, best_threads = threads;
  }
  *grid = best_blocks * LIMIT(MULTIPROCESSOR_COUNT);
  *block = best_threads;
  kernel_hold(k, -1);
  return CUDA_SUCCESS;
}
