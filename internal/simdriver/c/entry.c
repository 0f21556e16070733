// What every entry point does first and last, and how it reports a failure.
#include "sim.h"

#include <stdarg.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
__thread Thread thread = {.device = -1};
int version = 13030;
bool initialized;

__attribute__((constructor)) static void read_version(void) {
  const char *text = getenv("CUDAGEN_SIM_VERSION");
  if (!text || !*text) return;
  char *end;
  version = (int)strtol(text, &end, 10);
  if (*end || version < 1000) {
    fprintf(stderr, "simulated driver: CUDAGEN_SIM_VERSION is \"%s\", not a number such as 12080\n", text);
    exit(2);
  }
}

u64 next_id(void) {
  static u64 last;
  return ++last;
}

CUresult enter(Symbol *symbol, int since, int traits) {
  pthread_mutex_lock(&lock);
  if (!thread.id) thread.id = next_id();
  thread.call = symbol->name;
  thread.device = thread.depth ? thread.stack[thread.depth - 1]->device : -1;
  thread.reason[0] = 0;
  if (!thread.withheld) TRY(observe_call(symbol, traits));
  if (since > version) return violate(CUDA_ERROR_NOT_SUPPORTED, "needs version %d, the driver is %d", since, version);
  if (thread.in_host_function && !(traits & DESCRIBES_ERROR))
    return violate(CUDA_ERROR_NOT_PERMITTED, "called from inside a host function");
  if (!initialized && !(traits & BEFORE_INIT)) return fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
  return CUDA_SUCCESS;
}

void leave(CUresult *entered) {
  (void)entered;
  if (!thread.reason[0]) {
    pthread_mutex_unlock(&lock);
    return;
  }
  // A log callback may call the driver, which overwrites the reason.
  char reason[sizeof thread.reason], last[sizeof thread.reason];
  strcpy(reason, thread.reason);
  snprintf(last, sizeof last, "Returning %d from %s", thread.code, thread.call);
  log_and_unlock(reason);
  pthread_mutex_lock(&lock);
  log_and_unlock(last);
}

void begin_faulty_call(void) {
  thread.withheld = thread.fault;
  thread.fault = CUDA_SUCCESS;
  pthread_mutex_unlock(&lock);
}

CUresult end_faulty_call(CUresult real) {
  pthread_mutex_lock(&lock);
  CUresult code = thread.withheld;
  thread.withheld = CUDA_SUCCESS;
  return real ? real : fail(code, "injected fault");
}

static void explain(const char *format, va_list args) {
  int n = snprintf(thread.reason, sizeof thread.reason, "%s: ", thread.call ? thread.call : "stream work");
  vsnprintf(thread.reason + n, sizeof thread.reason - n, format, args);
}

CUresult fail(CUresult code, const char *format, ...) {
  va_list args;
  va_start(args, format);
  explain(format, args);
  va_end(args);
  return thread.code = code;
}

CUresult violate(CUresult code, const char *format, ...) {
  va_list args;
  va_start(args, format);
  explain(format, args);
  va_end(args);
  record_violation(thread.reason);
  return thread.code = code;
}
