// A handle is the address of a slot in a table for its kind, so any value can be checked safely.
#include "sim.h"

#define SLOTS ((size_t)1 << 20)

static const char *const names[KINDS] = {
  [STREAM] = "stream", [EVENT] = "event", [POOL] = "pool", [MODULE] = "module", [GRAPH] = "graph",
  [EXEC] = "executable graph", [USER_OBJECT] = "user object", [PHYSICAL] = "physical memory",
  [LOG_CALLBACK] = "log callback", [FUNCTION] = "function",
};

static struct {
  void **slots;
  size_t cursor;
} tables[KINDS];

void *handle_open(Kind kind, void *object) {
  if (!tables[kind].slots) tables[kind].slots = zeroed(SLOTS * sizeof(void *));
  for (size_t tried = 0; tried < SLOTS; tried++) {
    void **slot = &tables[kind].slots[tables[kind].cursor++ % SLOTS];
    if (*slot) continue;
    *slot = object;
    live[kind]++;
    return slot;
  }
  fprintf(stderr, "simulated driver: more than %zu live %s handles\n", SLOTS, names[kind]);
  abort();
}

void handle_close(Kind kind, void *handle) {
  void **slot = handle;
  *slot = NULL;
  live[kind]--;
  // Stream and pool handles come back at once, as the real ones do. The others stay unused for as
  // long as possible, so that a stale one is caught.
  if (kind == STREAM || kind == POOL) tables[kind].cursor = slot - tables[kind].slots;
}

CUresult handle_find(Kind kind, const void *handle, void *object_out) {
  CUresult code = kind == STREAM || kind == EVENT || kind == MODULE || kind == FUNCTION ? CUDA_ERROR_INVALID_HANDLE
                                                                                      : CUDA_ERROR_INVALID_VALUE;
  *(void **)object_out = NULL;
  if (!handle) return fail(code, "the %s handle is null", names[kind]);
  uintptr_t offset = (uintptr_t)handle - (uintptr_t)tables[kind].slots;
  if (!tables[kind].slots || offset >= SLOTS * sizeof(void *) || offset % sizeof(void *))
    return violate(code, "unknown %s handle %p", names[kind], handle);
  if (!(*(void **)object_out = *(void *const *)handle)) return violate(code, "stale %s handle %p", names[kind], handle);
  return CUDA_SUCCESS;
}
