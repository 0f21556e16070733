// Events: a mark in a stream, a place in a capture, or a counter that processes share.
#include "sim.h"

#include <sched.h>

typedef struct {
  Owner owner;
  unsigned flags;
  int references; // the handle, and each operation in flight
  Mark mark;
  u64 stream;               // the id of the mark's
  CUmemoryPool unseen_pool; // as that had it
  double time;
  u64 records;
  u64 capture; // the capture it was last recorded in, or 0
  Clock *clock;
  SharedEvent *shared;
  int file;
} Event;

static void release(Event *e) {
  if (--e->references) return;
  if (e->shared) shared_event_close(e->shared, e->file);
  free(e->clock);
  free(e);
}

static CUresult event_find(CUevent handle, Event **out) {
  TRY(handle_find(EVENT, handle, out));
  return check_owner((*out)->owner);
}

static CUevent event_new(Context *c, unsigned flags, SharedEvent *shared, int file) {
  Event *e = NEW(Event);
  *e = (Event){.owner = owned_by(c), .flags = flags, .references = 1, .shared = shared, .file = file};
  return handle_open(EVENT, e);
}

static Op *op_holding(Event *e, void (*run)(Op *, Context *), u64 count) {
  Op *op = op_new(run, 0);
  op->signal.event = e;
  op->signal.count = count;
  e->references++;
  return op;
}

API cuEventCreate(CUevent *out, unsigned flags) {
  ENTER();
  CURRENT(c);
  REQUIRE(out && flags < 8);
  SharedEvent *shared = NULL;
  int file = -1;
  if (flags & CU_EVENT_INTERPROCESS) {
    REQUIRE(flags & CU_EVENT_DISABLE_TIMING);
    TRY(require_feature(c->device, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED));
    TRY(shared_event_create(&shared, &file));
  }
  *out = event_new(c, flags, shared, file);
  return CUDA_SUCCESS;
}

API cuEventDestroy_v2(CUevent handle) {
  ENTER_WITH_EFFECT(RELEASES, cuEventDestroy_v2(handle));
  Event *e;
  TRY(event_find(handle, &e));
  handle_close(EVENT, handle);
  release(e);
  return CUDA_SUCCESS;
}

static void run_record(Op *op, Context *context) {
  (void)context;
  Event *e = op->signal.event;
  if (op->signal.count == e->records) e->time = now_ms();
  if (e->shared && e->shared->completed < op->signal.count) e->shared->completed = op->signal.count;
  release(e);
}

API cuEventRecord(CUevent handle, CUstream stream) {
  ENTER_WITH_EFFECT(SUBMITS, cuEventRecord(handle, stream));
  Event *e;
  TRY(event_find(handle, &e));
  WORK_ON(s, stream);
  if (e->owner.context != s->owner.context)
    return fail(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different contexts");
  if (s->capture) {
    if (!e->clock) e->clock = NEW(Clock);
    *e->clock = s->capture->clocks[s->member];
    e->capture = s->capture->id;
    return CUDA_SUCCESS;
  }
  e->capture = 0;
  e->records = e->shared ? shared_event_record(e->shared) : e->records + 1;
  submit(s, op_holding(e, run_record, e->records));
  e->mark = stream_end(s);
  e->stream = s->id, e->unseen_pool = s->unseen_pool;
  return CUDA_SUCCESS;
}

static CUresult check_not_captured(const Event *e) {
  if (!e->capture) return CUDA_SUCCESS;
  Capture *capture = capture_by_id(e->capture);
  if (capture) return invalidate(capture, CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  return fail(CUDA_ERROR_INVALID_VALUE, "the event was last recorded in a capture that has ended");
}

static bool complete(const Event *e) {
  return e->shared ? shared_event_reached(e->shared, e->shared->recorded) : reached(e->mark);
}

static void await_shared(Event *e, u64 count) {
  while (!shared_event_reached(e->shared, count)) pause_unlocked();
  release(e);
}

static void run_await_shared(Op *op, Context *context) {
  (void)context;
  await_shared(op->signal.event, op->signal.count);
}

API cuEventQuery(CUevent handle) {
  ENTER();
  Event *e;
  TRY(event_find(handle, &e));
  TRY(check_not_captured(e));
  TRY(unsafe_call());
  if (complete(e)) return CUDA_SUCCESS;
  refund_call();
  return CUDA_ERROR_NOT_READY;
}

API cuEventSynchronize(CUevent handle) {
  ENTER();
  Event *e;
  TRY(event_find(handle, &e));
  TRY(check_not_captured(e));
  TRY(unsafe_call());
  Context *c = e->owner.context;
  Stream *s = e->mark.stream;
  if (s && s->id == e->stream && !s->destroyed) {
    s->unseen_pool = 0;
  } else if (e->unseen_pool && !pool_exists(e->unseen_pool)) {
    return violate(CUDA_ERROR_UNKNOWN, "the event follows a free whose pool and stream are both destroyed, which crashes the 13.0 driver");
  }
  e->unseen_pool = 0;
  if (e->shared) {
    e->references++;
    await_shared(e, e->shared->recorded);
  } else {
    await(e->mark);
  }
  c->visiting_pools++; // the real driver does that without its lock, so others get a turn here
  pthread_mutex_unlock(&lock);
  sched_yield();
  pthread_mutex_lock(&lock);
  c->visiting_pools--;
  pools_release_excess();
  return c->sticky ? fail(c->sticky, "a kernel failed") : CUDA_SUCCESS;
}

API cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags) {
  ENTER_WITH_EFFECT(SUBMITS, cuStreamWaitEvent(stream, handle, flags));
  WORK_ON(s, stream);
  Event *e;
  TRY(event_find(handle, &e));
  REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
  if (flags) return fail(s->capture ? CUDA_ERROR_NOT_SUPPORTED : CUDA_ERROR_ILLEGAL_STATE, "external waits are not simulated");
  Capture *capture = capture_by_id(e->capture);
  if (capture) return capture_join(s, capture, e->clock);
  TRY(check_not_captured(e));
  if (s->capture) {
    if (!e->records) return CUDA_SUCCESS;
    return invalidate(s->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
  }
  if (e->shared) submit(s, op_holding(e, run_await_shared, e->shared->recorded));
  else submit_wait(s, e->mark);
  return CUDA_SUCCESS;
}

static CUresult elapsed(float *out, CUevent first, CUevent second) {
  Event *start, *end;
  REQUIRE(out);
  TRY(event_find(first, &start));
  TRY(event_find(second, &end));
  TRY(check_not_captured(start));
  TRY(check_not_captured(end));
  if ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) return fail(CUDA_ERROR_INVALID_HANDLE, "an event keeps no time");
  if (!start->records || !end->records) return fail(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded");
  if (start->owner.context != end->owner.context) return fail(CUDA_ERROR_INVALID_HANDLE, "the events' contexts differ");
  if (!complete(start) || !complete(end)) return CUDA_ERROR_NOT_READY;
  *out = (float)(end->time - start->time);
  return CUDA_SUCCESS;
}

API cuEventElapsedTime(float *out, CUevent start, CUevent end) {
  ENTER();
  return elapsed(out, start, end);
}

API cuEventElapsedTime_v2(float *out, CUevent start, CUevent end) {
  ENTER_SINCE(12080);
  return elapsed(out, start, end);
}

API cuIpcGetEventHandle(CUipcEventHandle *out, CUevent handle) {
  ENTER();
  Event *e;
  TRY(event_find(handle, &e));
  REQUIRE(out);
  if (e->file < 0) return fail(CUDA_ERROR_INVALID_HANDLE, "the event was not created here with CU_EVENT_INTERPROCESS");
  shared_event_describe(e->shared, e->file, out);
  return CUDA_SUCCESS;
}

API cuIpcOpenEventHandle(CUevent *out, CUipcEventHandle handle) {
  ENTER();
  CURRENT(c);
  REQUIRE(out);
  SharedEvent *shared;
  TRY(shared_event_open(&handle, &shared));
  *out = event_new(c, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, shared, -1);
  return CUDA_SUCCESS;
}
