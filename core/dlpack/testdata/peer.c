// A producer and a consumer that know tensors only from DLPack's own header.
#include <dlpack/dlpack.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef DLManagedTensorVersioned Tensor;

static const char *code_name(int code) {
  switch (code) {
    case kDLInt: return "int";
    case kDLUInt: return "uint";
    case kDLFloat: return "float";
    case kDLBfloat: return "bfloat";
    case kDLComplex: return "complex";
    case kDLBool: return "bool";
  }
  return "?";
}

size_t size(void) { return sizeof(Tensor); }

char *address(Tensor *t) { return (char *)t->dl_tensor.data + t->dl_tensor.byte_offset; }

const char *describe(Tensor *t) {
  static char text[256];
  DLTensor *d = &t->dl_tensor;
  DLDeviceType type = d->device.device_type;
  char *end = text + sprintf(text, "v%d %s%dx%d %s:%d%s", t->version.major, code_name(d->dtype.code), d->dtype.bits, d->dtype.lanes,
                             type == kDLCUDA ? "cuda" : type == kDLCUDAHost ? "pinned" : type == kDLCUDAManaged ? "managed" : "?",
                             d->device.device_id, t->flags == DLPACK_FLAG_BITMASK_READ_ONLY ? " read-only" : t->flags ? " ?" : "");
  for (int i = 0; i < d->ndim; i++) end += sprintf(end, " %d/%d", (int)d->shape[i], (int)d->strides[i]);
  return text;
}

static void *delete(void *t) {
  ((Tensor *)t)->deleter(t);
  return NULL;
}

void delete_on_new_thread(Tensor *t) {
  pthread_t thread;
  pthread_create(&thread, NULL, delete, t);
  pthread_join(thread, NULL);
}

static _Atomic int live;

int count_live(void) { return live; }

static void release(Tensor *t) {
  live--;
  free(t);
}

// Makes a read-only 2 by 3 tensor of int32 that begins 8 bytes after data.
Tensor *produce(void *data, int device) {
  static int64_t shape[] = {2, 3}, strides[] = {3, 1};
  Tensor *t = malloc(sizeof *t);
  *t = (Tensor){
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, .manager_ctx = &live, .deleter = release, .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
      .dl_tensor = {.data = data, .device = {kDLCUDA, device}, .ndim = 2, .dtype = {kDLInt, 32, 1}, .shape = shape, .strides = strides, .byte_offset = 8},
  };
  live++;
  return t;
}
