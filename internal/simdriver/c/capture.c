// Stream capture, and the calls that it forbids.
#include "sim.h"

static Capture *captures;

CUresult invalidate(Capture *capture, CUresult code, const char *why) {
  capture->invalid = true;
  return fail(code, "%s", why);
}

// Guards a call that a replay of the graph would not repeat.
CUresult unsafe_call(void) {
  CUresult result = CUDA_SUCCESS;
  if (thread.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return result;
  for (Capture *c = captures; c; c = c->next) {
    bool forbids = c->thread == thread.id
                     ? c->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                     : c->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (forbids) result = invalidate(c, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture");
  }
  return result;
}

CUresult refuse_capturing(Stream *s) {
  if (!s->capture) return CUDA_SUCCESS;
  return invalidate(s->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted on a capturing stream");
}

static Capture *capture_in(const Context *context, bool blocking_only) {
  for (Capture *c = captures; c; c = c->next)
    for (int i = 0; i < c->members; i++) {
      const Stream *s = c->streams[i];
      if (s && s->owner.context == context && !(blocking_only && s->flags & CU_STREAM_NON_BLOCKING)) return c;
    }
  return NULL;
}

CUresult check_context_not_capturing(Context *context) {
  Capture *c = capture_in(context, false);
  return c ? invalidate(c, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a stream of the context is capturing") : CUDA_SUCCESS;
}

CUresult check_capture_state(Stream *s) {
  if (s->capture && s->capture->invalid) return fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed");
  Capture *c = is_legacy(s) ? capture_in(s->owner.context, true) : NULL;
  if (!c) return CUDA_SUCCESS;
  return invalidate(c, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would wait for a capturing stream");
}

Capture *capture_by_id(u64 id) {
  Capture *c = captures;
  while (c && c->id != id) c = c->next;
  return c;
}

bool is_being_captured(const Graph *g) {
  for (Capture *c = captures; c; c = c->next)
    if (c->graph == g) return true;
  return false;
}

static void enlist(Capture *c, Stream *s) {
  s->capture = c;
  s->member = c->members++;
  c->streams[s->member] = s;
}

CUresult capture_join(Stream *s, Capture *c, const Clock *clock) {
  if (c->invalid) return fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed");
  if (is_legacy(s)) return invalidate(c, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
  if (s->capture && s->capture != c) {
    c->invalid = true;
    return invalidate(s->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
  }
  if (!s->capture) {
    if (c->members == CAPTURE_STREAMS) return invalidate(c, CUDA_ERROR_NOT_SUPPORTED, "too many streams to simulate");
    enlist(c, s);
  }
  unsigned *own = c->clocks[s->member].nodes;
  for (int i = 0; i < c->members; i++) own[i] = MAX(own[i], clock->nodes[i]);
  return CUDA_SUCCESS;
}

// Nodes are replayed in the order they were captured, which satisfies every dependency between them.
void capture_add(Stream *s, Op *op) {
  s->capture->clocks[s->member].nodes[s->member]++;
  graph_add(s->capture->graph, op);
}

static void finish(Capture *c, bool keep_graph) {
  Capture **link = &captures;
  while (*link != c) link = &(*link)->next;
  *link = c->next;
  for (int i = 0; i < c->members; i++)
    if (c->streams[i]) c->streams[i]->capture = NULL;
  if (!keep_graph) graph_destroy(c->handle, c->graph);
  live[CAPTURES]--;
  free(c);
}

static bool joined(const Capture *c, int member) { return c->clocks[0].nodes[member] == c->clocks[member].nodes[member]; }

// Called when a capturing stream is destroyed. Work that it has not passed on stays unjoined.
void capture_abandon(Stream *s) {
  if (!s->member) {
    finish(s->capture, false);
    return;
  }
  s->capture->streams[s->member] = NULL;
  s->capture = NULL;
}

API cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  ENTER();
  Stream *s;
  TRY(stream_find(handle, &s));
  REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  if (is_legacy(s)) return fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  if (s->capture) return fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
  Capture *c = NEW(Capture);
  c->id = next_id();
  c->thread = thread.id;
  c->mode = mode;
  c->graph = graph_new();
  c->handle = handle_open(GRAPH, c->graph);
  c->next = captures;
  captures = c;
  enlist(c, s);
  live[CAPTURES]++;
  return CUDA_SUCCESS;
}

API cuStreamEndCapture(CUstream handle, CUgraph *out) {
  ENTER();
  Stream *s;
  TRY(stream_find(handle, &s));
  if (out) *out = NULL;
  Capture *c = s->capture;
  if (!c) return fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (s->member) return invalidate(c, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  CUresult result = CUDA_SUCCESS;
  for (int i = 1; i < c->members; i++)
    if (!joined(c, i)) result = fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined");
  if (c->invalid) result = fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed");
  if (c->mode != CU_STREAM_CAPTURE_MODE_RELAXED && c->thread != thread.id)
    result = fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  if (out && !result) *out = c->handle;
  finish(c, out && !result);
  return result;
}

static CUresult capture_status(CUstream handle, CUstreamCaptureStatus *out, Capture **capture) {
  Stream *s;
  TRY(stream_find(handle, &s));
  REQUIRE(out);
  if (is_legacy(s) && capture_in(s->owner.context, true))
    return fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing");
  *capture = s->capture;
  *out = !s->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
         : s->capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

API cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *out) {
  ENTER();
  Capture *c;
  return capture_status(handle, out, &c);
}

// Nodes have no handles here, so the list of dependencies is always empty.
API cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                              const CUgraphNode **dependencies, size_t *count) {
  ENTER();
  Capture *c = NULL;
  TRY(capture_status(handle, status, &c));
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  if (id) *id = c->id;
  if (graph) *graph = c->handle;
  if (dependencies) *dependencies = NULL;
  if (count) *count = 0;
  return CUDA_SUCCESS;
}

API cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER_AS(0, THREAD_STATE);
  REQUIRE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  CUstreamCaptureMode previous = thread.mode;
  thread.mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}
