// The driver's log: the reason for each failed call, kept in a ring and handed to callbacks.
#include "sim.h"

#define KEPT 100

typedef struct {
  CUlogsCallback function;
  void *data;
} Listener;

static Listener listeners[16];
static char ring[KEPT][sizeof thread.reason];
static unsigned written;

void log_and_unlock(const char *message) {
  static __thread bool delivering;
  Listener now[LENGTH(listeners)];
  strcpy(ring[written++ % KEPT], message);
  memcpy(now, listeners, sizeof now);
  pthread_mutex_unlock(&lock);
  if (delivering) return;
  delivering = true;
  for (size_t i = 0; i < LENGTH(now); i++)
    if (now[i].function) now[i].function(now[i].data, CU_LOG_LEVEL_ERROR, (char *)message, strlen(message));
  delivering = false;
}

API cuLogsRegisterCallback(CUlogsCallback function, void *data, CUlogsCallbackHandle *out) {
  ENTER_AS(12090, BEFORE_INIT);
  REQUIRE(function);
  for (size_t i = 0; i < LENGTH(listeners); i++) {
    if (listeners[i].function) continue;
    listeners[i] = (Listener){function, data};
    CUlogsCallbackHandle handle = handle_open(LOG_CALLBACK, &listeners[i]);
    if (out) *out = handle;
    return CUDA_SUCCESS;
  }
  return fail(CUDA_ERROR_OUT_OF_MEMORY, "too many log callbacks");
}

API cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
  ENTER_AS(12090, BEFORE_INIT);
  Listener *listener;
  if (handle_find(LOG_CALLBACK, handle, &listener)) return CUDA_ERROR_INVALID_VALUE;
  listener->function = NULL;
  handle_close(LOG_CALLBACK, handle);
  return CUDA_SUCCESS;
}

API cuLogsCurrent(CUlogIterator *out, unsigned flags) {
  ENTER_AS(12090, BEFORE_INIT);
  REQUIRE(out && !flags);
  *out = written;
  return CUDA_SUCCESS;
}

API cuLogsDumpToMemory(CUlogIterator *iterator, char *buffer, size_t *size, unsigned flags) {
  ENTER_AS(12090, BEFORE_INIT);
  REQUIRE(buffer && size && *size && !flags);
  unsigned oldest = MAX(iterator ? *iterator : 0, written > KEPT ? written - KEPT : 0), first = written;
  // When room is short the newest messages win.
  for (size_t need = 1; first > oldest; first--)
    if ((need += strlen(ring[(first - 1) % KEPT]) + 1) > *size) break;
  *size = 0;
  *buffer = 0;
  if (first == written && oldest < written) return CUDA_ERROR_INVALID_VALUE;
  for (; first < written; first++) *size += sprintf(buffer + *size, "%s\n", ring[first % KEPT]);
  if (iterator) *iterator = written;
  return CUDA_SUCCESS;
}
