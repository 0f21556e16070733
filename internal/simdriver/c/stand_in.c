// Decides what runs a kernel: a Go function of the test's, the interpreter, or nothing. hook.go documents the exported functions.
#include "ptx.h"

// These have no header: their callers find them by name.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

// The layout is that of rawLaunch in hook.go.
typedef struct {
  const char *symbol;
  size_t symbol_size;
  const Param *params;
  size_t param_count;
  const unsigned char *data;
  size_t data_size;
  unsigned grid[3], block[3], shared;
  int device, outcome;
} Call;

enum { DECLINED, RAN, FAILED };

typedef uintptr_t (*Hook)(Call *call);

static Hook hooks[DEVICES + 1]; // the last is for what the interpreter cannot run on a device that has none

EXPORT void simSetHook(int device, Hook hook) {
  LOCKED();
  hooks[device] = hook;
}

EXPORT u64 simExtent(int device, CUdeviceptr address) {
  LOCKED();
  CUdeviceptr end = address;
  for (Alloc *a = alloc_resident(end); a && alloc_access(a, device) && (end == address || a->origin == MAPPED);) {
    end = a->resident.base + a->resident.size;
    a = a->origin == MAPPED ? alloc_resident(end) : NULL;
  }
  return end - address;
}

static int offer(Op *op, Context *context) {
  Hook hook = hooks[context->device];
  const Kernel *k = op->kernel;
  if (!hook && k->unsupported) hook = hooks[DEVICES];
  if (!hook || !strncmp(op->kernel->name, "cudagen_core_", 13)) return DECLINED; // core's own kernels are no business of a test's
  Call call = {k->name, strlen(k->name), k->params, k->param_count, op->data, op->data_size, .shared = op->launch.shared, .device = context->device};
  memcpy(call.grid, op->launch.grid, sizeof call.grid);
  memcpy(call.block, op->launch.block, sizeof call.block);
  pthread_mutex_unlock(&lock);
  hook(&call);
  pthread_mutex_lock(&lock);
  return call.outcome;
}

void run_kernel(Op *op, Context *context) {
  if (context->sticky) return;
  const Kernel *k = op->kernel;
  int outcome = offer(op, context);
  if (outcome == DECLINED && !k->unsupported) {
    interpret(op, context);
  } else if (outcome != RAN) {
    context->sticky = CUDA_ERROR_LAUNCH_FAILED;
  }
  if (outcome == DECLINED && k->unsupported) {
    char text[4096]; // the name of a template may not fit in a thread's reason
    snprintf(text, sizeof text, "kernel %s has no stand-in, and cannot be simulated: %s", k->name, k->unsupported);
    record_violation(text);
  }
}
