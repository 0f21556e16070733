// Streams and host functions.
#include "sim.h"

CUresult stream_find(CUstream handle, Stream **out) {
  *out = NULL;
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    TRY(handle_find(STREAM, handle, out));
    if (strict && !thread.depth) return fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    return check_owner((*out)->owner);
  }
  CURRENT(c);
  *out = c->legacy;
  if (handle == CU_STREAM_PER_THREAD) {
    Stream **own = &thread.per_thread[c->device];
    if (!*own || (*own)->owner.generation != c->generation) *own = stream_new(c, 0);
    *out = *own;
  }
  return CUDA_SUCCESS;
}

CUresult stream_for_work(CUstream handle, Stream **out) {
  TRY(stream_find(handle, out));
  await_thaw((*out)->owner.context);
  return check_capture_state(*out);
}

static CUresult create(CUstream *out, unsigned flags, int priority) {
  CURRENT(c);
  REQUIRE(out && flags <= CU_STREAM_NON_BLOCKING);
  make_room_for_stream(c);
  Stream *s = stream_new(c, flags);
  s->priority = MAX(-5, MIN(0, priority));
  *out = handle_open(STREAM, s);
  return CUDA_SUCCESS;
}

API cuStreamCreate(CUstream *out, unsigned flags) {
  ENTER();
  return create(out, flags, 0);
}

API cuStreamCreateWithPriority(CUstream *out, unsigned flags, int priority) {
  ENTER();
  return create(out, flags, priority);
}

API cuStreamDestroy_v2(CUstream handle) {
  ENTER_WITH_EFFECT(RELEASES, cuStreamDestroy_v2(handle));
  FIND(Stream, s, STREAM, handle);
  TRY(check_owner(s->owner));
  if (s->capture) capture_abandon(s);
  handle_close(STREAM, handle);
  s->owner.context->streams--;
  stream_retire(s);
  return CUDA_SUCCESS;
}

// The legacy stream is idle only when the blocking streams of its context are.
static CUresult observe(CUstream handle, Stream **out) {
  TRY(stream_for_work(handle, out));
  TRY(refuse_capturing(*out));
  TRY(unsafe_call());
  if (is_legacy(*out)) submit_wait(*out, (Mark){0});
  return CUDA_SUCCESS;
}

API cuStreamSynchronize(CUstream handle) {
  ENTER();
  Stream *s;
  TRY(observe(handle, &s));
  Context *c = s->owner.context;
  s->unseen_pool = 0;
  await(stream_end(s));
  pools_release_excess();
  return c->sticky ? fail(c->sticky, "a kernel failed") : CUDA_SUCCESS;
}

API cuStreamQuery(CUstream handle) {
  ENTER();
  Stream *s;
  TRY(observe(handle, &s));
  return reached(stream_end(s)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

#define GETTER(name, type, value)       \
  API name(CUstream handle, type *out) { \
    ENTER();                            \
    Stream *s;                          \
    TRY(stream_find(handle, &s));       \
    REQUIRE(out);                       \
    *out = value;                       \
    return CUDA_SUCCESS;                \
  }

GETTER(cuStreamGetCtx, CUcontext, (CUcontext)s->owner.context)
GETTER(cuStreamGetPriority, int, s->priority)
GETTER(cuStreamGetFlags, unsigned, s->flags)
GETTER(cuStreamGetId, u64, s->id)

API cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
  ENTER();
  WORK_ON(s, handle);
  REQUIRE(function);
  Op *op = op_new(run_host_function, 0);
  op->host.function = function;
  op->host.data = data;
  submit(s, op);
  return CUDA_SUCCESS;
}

API cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data, unsigned flags) {
  ENTER();
  WORK_ON(s, handle);
  REQUIRE(callback && !flags);
  TRY(refuse_capturing(s));
  Op *op = op_new(run_host_function, 0);
  op->host.callback = callback;
  op->host.stream = handle;
  op->host.data = data;
  submit(s, op);
  return CUDA_SUCCESS;
}
