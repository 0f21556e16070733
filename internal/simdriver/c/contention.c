// The two ways in which the real driver lets one stream's kernel hold up the others.
#include "sim.h"

static pthread_cond_t thawed = PTHREAD_COND_INITIALIZER;

// A copy to or from the host that is queued behind a kernel holds up every later download until that kernel ends.
void queue_for_copy_engine(Stream *s, bool download) {
  Context *c = s->owner.context;
  size_t left = 0;
  for (size_t i = 0; i < c->blocker_count; i++)
    if (!reached(c->blockers[i])) c->blockers[left++] = c->blockers[i];
  c->blocker_count = left;
  for (size_t i = 0; download && i < left; i++) submit_wait(s, c->blockers[i]);
  Mark kernel = {s, s->last_kernel};
  if (!reached(kernel)) APPEND(c->blockers, c->blocker_count) = kernel;
}

// The 36th stream, and every 43rd after it, waits for the kernels that are running, and other calls on streams wait with it.
void make_room_for_stream(Context *c) {
  await_thaw(c);
  if (++c->streams <= 35 + 43 * c->stream_steps) return;
  c->stream_steps++;
  c->frozen = true;
  await_running_kernels(c);
  c->frozen = false;
  pthread_cond_broadcast(&thawed);
}

void await_thaw(Context *c) {
  while (c->frozen) pthread_cond_wait(&thawed, &lock);
}
