// The functions that tests use to observe and steer the driver. control.go documents them.
#include "sim.h"

// These have no header: their callers find them by name.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef struct {
  char *bytes;
  size_t size;
} Lines;

int64_t live[KINDS];
bool strict;

static Symbol *symbols;
static u64 total_calls;
static bool tracing;
static Lines trace, violations[1 + DEVICES]; // those of no known device come first
static struct {
  u64 remaining;
  char symbol[96];
  CUresult code;
  bool spare_thread_state;
  int after; // the traits of calls that fail after their effect
  const char *fired;
} fault;

static void add_line(Lines *lines, const char *text) {
  while (*text) APPEND(lines->bytes, lines->size) = *text++;
  APPEND(lines->bytes, lines->size) = '\n';
}

static u64 take_lines(Lines *lines, char *out, u64 room) {
  size_t size = lines->size;
  if (size && size <= room) {
    memcpy(out, lines->bytes, size);
    free(lines->bytes);
    *lines = (Lines){0};
  }
  return size;
}

static bool fault_counts(const Symbol *symbol, int traits) {
  if (fault.symbol[0]) return !strcmp(fault.symbol, symbol->name);
  return !(traits & DESCRIBES_ERROR) && !(fault.spare_thread_state && traits & THREAD_STATE);
}

CUresult observe_call(Symbol *symbol, int traits) {
  if (!symbol->calls++) {
    symbol->next = symbols;
    symbols = symbol;
  }
  total_calls++;
  if (tracing) add_line(&trace, symbol->name);
  if (!fault.remaining || !fault_counts(symbol, traits) || --fault.remaining) return CUDA_SUCCESS;
  fault.fired = symbol->name;
  if (!(traits & fault.after)) return fail(fault.code, "injected fault");
  thread.fault = fault.code;
  return CUDA_SUCCESS;
}

// A query that finds its work pending does not bring the fault nearer, since a waiter makes any number of them.
void refund_call(void) {
  if (fault.remaining && !fault.symbol[0]) fault.remaining++;
}

void record_violation(const char *text) {
  Lines *lines = &violations[1 + thread.device];
  if (lines->size < MIB) add_line(lines, text);
}

EXPORT u64 simCalls(const char *name) {
  LOCKED();
  if (!*name) return total_calls;
  for (Symbol *s = symbols; s; s = s->next)
    if (!strcmp(s->name, name)) return s->calls;
  return 0;
}

EXPORT void simStartTrace(void) {
  LOCKED();
  free(trace.bytes);
  trace = (Lines){0};
  tracing = true;
}

EXPORT u64 simStopTrace(char *out, u64 room) {
  LOCKED();
  tracing = false;
  return take_lines(&trace, out, room);
}

EXPORT void simFail(const char *name, u64 nth, int code, bool spare_thread_state, int after) {
  LOCKED();
  snprintf(fault.symbol, sizeof fault.symbol, "%s", name);
  fault.remaining = nth;
  fault.code = code;
  fault.spare_thread_state = spare_thread_state;
  fault.after = after;
  fault.fired = NULL;
}

EXPORT const char *simDisarm(void) {
  LOCKED();
  const char *fired = fault.fired;
  memset(&fault, 0, sizeof fault);
  return fired ? fired : "";
}

EXPORT void simLive(int64_t *out) {
  LOCKED();
  memcpy(out, live, FUNCTION * sizeof *live);
}

EXPORT void simThread(int32_t *out) {
  out[0] = thread.depth;
  out[1] = thread.mode;
}

EXPORT u64 simTakeViolations(int device, char *out, u64 room) {
  LOCKED();
  return device < device_count ? take_lines(&violations[1 + device], out, room) : 0;
}

EXPORT bool simOverrideAttribute(int device, int attribute, int value) {
  LOCKED();
  return override_attribute(device, attribute, value);
}

EXPORT void simClearOverrides(void) {
  LOCKED();
  clear_overrides();
}

EXPORT void simSetStrict(bool on) {
  LOCKED();
  strict = on;
}

EXPORT void simClearStickyErrors(void) {
  LOCKED();
  for (int d = 0; d < device_count; d++) contexts[d].sticky = CUDA_SUCCESS;
}
