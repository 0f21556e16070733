// Primary contexts, and each thread's stack of them.
#include "sim.h"

Context contexts[DEVICES];

__attribute__((constructor)) static void number_contexts(void) {
  for (int d = 0; d < DEVICES; d++) contexts[d].device = d;
}

static CUresult check_usable(const Context *c) {
  if (!c->retains) return fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context of device %d was released", c->device);
  return c->sticky ? fail(c->sticky, "an earlier kernel failed") : CUDA_SUCCESS;
}

CUresult current_context(Context **out) {
  *out = thread.depth ? thread.stack[thread.depth - 1] : NULL;
  return *out ? check_usable(*out) : fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
}

CUresult context_find(CUcontext handle, Context **out) {
  *out = (Context *)handle;
  for (int d = 0; d < device_count; d++)
    if (*out == &contexts[d]) return CUDA_SUCCESS;
  if (!handle) return fail(CUDA_ERROR_INVALID_CONTEXT, "the context is null");
  return violate(CUDA_ERROR_INVALID_CONTEXT, "unknown context handle %p", (void *)handle);
}

CUresult check_owner(Owner owner) {
  thread.device = owner.context->device;
  if (owner.generation != owner.context->generation)
    return violate(CUDA_ERROR_CONTEXT_IS_DESTROYED, "stale object: its context was released");
  return check_usable(owner.context);
}

API cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
  ENTER();
  REQUIRE(out);
  TRY(check_device(device));
  Context *c = &contexts[device];
  if (!c->retains++) c->legacy = stream_new(c, 0);
  live[RETAINS]++;
  *out = (CUcontext)c;
  return CUDA_SUCCESS;
}

API cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER_WITH_EFFECT(RELEASES, cuDevicePrimaryCtxRelease_v2(device));
  TRY(check_device(device));
  Context *c = &contexts[device];
  if (c->retains == 1) await_context(c);
  if (!c->retains) return violate(CUDA_ERROR_INVALID_CONTEXT, "the context of device %d is not retained", device);
  live[RETAINS]--;
  if (--c->retains) return CUDA_SUCCESS;
  if (c->sticky) note_ruin(device);
  stream_retire(c->legacy);
  *c = (Context){.device = device, .generation = c->generation + 1};
  for (int d = 0; d < DEVICES; d++) contexts[d].peer_enabled[device] = false;
  return CUDA_SUCCESS;
}

API cuCtxPushCurrent_v2(CUcontext handle) {
  ENTER();
  Context *c;
  TRY(context_find(handle, &c));
  if (thread.depth == LENGTH(thread.stack)) return violate(CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and never popped");
  thread.stack[thread.depth++] = c;
  return CUDA_SUCCESS;
}

API cuCtxPopCurrent_v2(CUcontext *out) {
  ENTER_WITH_EFFECT(RELEASES | THREAD_STATE, cuCtxPopCurrent_v2(out));
  if (!thread.depth) return fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  thread.depth--;
  if (out) *out = (CUcontext)thread.stack[thread.depth];
  return CUDA_SUCCESS;
}

API cuCtxGetCurrent(CUcontext *out) {
  ENTER();
  REQUIRE(out);
  *out = thread.depth ? (CUcontext)thread.stack[thread.depth - 1] : NULL;
  return CUDA_SUCCESS;
}

API cuCtxSetCurrent(CUcontext handle) {
  ENTER();
  Context *c = NULL;
  if (handle) TRY(context_find(handle, &c));
  if (thread.depth) thread.depth--;
  if (c) thread.stack[thread.depth++] = c;
  return CUDA_SUCCESS;
}

API cuCtxGetDevice(CUdevice *out) {
  ENTER();
  REQUIRE(out);
  CURRENT(c);
  *out = c->device;
  return CUDA_SUCCESS;
}

API cuCtxSynchronize(void) {
  ENTER();
  CURRENT(c);
  TRY(check_context_not_capturing(c));
  await_context(c);
  pools_release_excess();
  return check_usable(c);
}

API cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  ENTER();
  CURRENT(c);
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return CUDA_SUCCESS;
}

static CUresult set_peer_access(CUcontext handle, bool enabled) {
  CURRENT(c);
  Context *peer;
  TRY(context_find(handle, &peer));
  TRY(check_usable(peer));
  if (peer == c) return fail(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "a device is not its own peer");
  if (c->peer_enabled[peer->device] == enabled)
    return fail(enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "nothing to change");
  c->peer_enabled[peer->device] = enabled;
  return CUDA_SUCCESS;
}

API cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  ENTER();
  REQUIRE(!flags);
  return set_peer_access(peer, true);
}

API cuCtxDisablePeerAccess(CUcontext peer) {
  ENTER();
  return set_peer_access(peer, false);
}
