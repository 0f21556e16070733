// Runs the work of streams on a pool of threads. A stream has no thread of its own: it is either
// idle, ready, being run, or parked on the stream that it waits for.
#include "sim.h"

#define SPARE_WORKERS 2

static pthread_cond_t work = PTHREAD_COND_INITIALIZER, progress = PTHREAD_COND_INITIALIZER;
static Stream *ready, **ready_end = &ready, *busy, *spare;
static int available_workers;

Op *op_new(void (*run)(Op *, Context *), size_t data_size) {
  Op *op = zeroed(sizeof(Op) + data_size);
  op->run = run;
  op->data_size = data_size;
  return op;
}

Op *op_on(void (*run)(Op *, Context *), void *object) {
  Op *op = op_new(run, 0);
  op->object = object;
  return op;
}

Op *op_clone(const Op *op) {
  Op *copy = memcpy(op_new(NULL, op->data_size), op, sizeof(Op) + op->data_size);
  copy->next = NULL;
  if (copy->kernel) kernel_hold(copy->kernel, 1);
  return copy;
}

void op_free(Op *op) {
  if (op->kernel) kernel_hold(op->kernel, -1);
  free(op);
}

Stream *stream_new(Context *context, unsigned flags) {
  Stream *s = spare ? spare : NEW(Stream);
  spare = s->next;
  *s = (Stream){.id = next_id(), .flags = flags, .submitted = s->submitted, .completed = s->completed};
  if (context) s->owner = owned_by(context);
  return s;
}

void stream_retire(Stream *s) {
  s->destroyed = true;
  if (s->head) return;
  s->next = spare;
  spare = s;
}

static void *worker(void *unused);

// A worker counts as available unless it is running a stream, which may block it for any length of time.
static void make_ready(Stream *s) {
  s->next = NULL;
  *ready_end = s;
  ready_end = &s->next;
  if (available_workers) {
    pthread_cond_signal(&work);
    return;
  }
  pthread_t id;
  if (pthread_create(&id, NULL, worker, NULL)) {
    fputs("simulated driver: cannot start a thread\n", stderr);
    abort();
  }
  pthread_detach(id);
  available_workers++;
}

static void wake_waiters(Stream *s) {
  for (Stream **link = &s->waiters, *waiter; (waiter = *link);) {
    if (reached(waiter->head->after)) {
      *link = waiter->next;
      make_ready(waiter);
    } else {
      link = &waiter->next;
    }
  }
}

static void run_stream(Stream *s) {
  for (Op *op; (op = s->head);) {
    if (!reached(op->after)) {
      s->next = op->after.stream->waiters;
      op->after.stream->waiters = s;
      return;
    }
    thread.device = s->owner.context ? s->owner.context->device : -1;
    if (op->run) op->run(op, s->owner.context);
    s->head = op->next;
    s->completed++;
    op_free(op);
    wake_waiters(s);
    pthread_cond_broadcast(&progress);
  }
  if ((*s->busy_link = s->next_busy)) s->next_busy->busy_link = s->busy_link;
  if (s->destroyed) stream_retire(s);
}

static Stream *take_ready(void) {
  Stream *s = ready;
  if (!(ready = s->next)) ready_end = &ready;
  return s;
}

static void *worker(void *unused) {
  pthread_mutex_lock(&lock);
  while (ready || available_workers <= SPARE_WORKERS) {
    if (!ready) {
      pthread_cond_wait(&work, &lock);
      continue;
    }
    Stream *s = take_ready();
    available_workers--;
    // Hand what is left to another worker, in case this stream blocks.
    if (ready) make_ready(take_ready());
    run_stream(s);
    available_workers++;
  }
  available_workers--;
  pthread_mutex_unlock(&lock);
  return unused;
}

static void append(Stream *s, Op *op) {
  s->submitted++;
  if (op->kernel) s->last_kernel = s->submitted;
  if (s->head) {
    s->tail = s->tail->next = op;
    return;
  }
  s->head = s->tail = op;
  if ((s->next_busy = busy)) busy->busy_link = &s->next_busy;
  s->busy_link = &busy;
  busy = s;
  make_ready(s);
}

static void append_wait(Stream *s, Mark mark) {
  if (reached(mark) || mark.stream == s) return;
  Op *op = op_new(NULL, 0);
  op->after = mark;
  append(s, op);
}

// The legacy stream and the blocking streams of its context wait for each other.
static void order_with_legacy(Stream *s) {
  if (s->flags & CU_STREAM_NON_BLOCKING) return;
  if (!is_legacy(s)) {
    append_wait(s, stream_end(s->owner.context->legacy));
    return;
  }
  for (Stream *other = busy; other; other = other->next_busy)
    if (other->owner.context == s->owner.context && !(other->flags & CU_STREAM_NON_BLOCKING))
      append_wait(s, stream_end(other));
}

void submit(Stream *s, Op *op) {
  if (s->capture) {
    capture_add(s, op);
    return;
  }
  order_with_legacy(s);
  append(s, op);
}

void submit_wait(Stream *s, Mark mark) {
  order_with_legacy(s);
  append_wait(s, mark);
}

void run_host_function(Op *op, Context *context) {
  CUresult status = context ? context->sticky : CUDA_SUCCESS;
  pthread_mutex_unlock(&lock);
  thread.in_host_function = true;
  // After a kernel has failed, a callback is told so and a host function is never run.
  if (op->host.callback) op->host.callback(op->host.stream, status, op->host.data);
  else if (!status) op->host.function(op->host.data);
  thread.in_host_function = false;
  thread.call = NULL;
  pthread_mutex_lock(&lock);
}

void run_on_driver_thread(CUhostFn function, void *data) {
  static Stream *service;
  if (!service) service = stream_new(NULL, CU_STREAM_NON_BLOCKING);
  Op *op = op_new(run_host_function, 0);
  op->host.function = function;
  op->host.data = data;
  append(service, op);
}

void await(Mark mark) {
  while (!reached(mark)) pthread_cond_wait(&progress, &lock);
}

static void await_streams(Context *context, bool running_kernels) {
  Mark *marks = NULL;
  size_t count = 0;
  for (Stream *s = busy; s; s = s->next_busy)
    if (s->owner.context == context && (!running_kernels || (s->head->kernel && reached(s->head->after))))
      APPEND(marks, count) = running_kernels ? (Mark){s, s->completed + 1} : stream_end(s);
  while (count) await(marks[--count]);
  free(marks);
}

void await_context(Context *context) { await_streams(context, false); }
void await_running_kernels(Context *context) { await_streams(context, true); }
