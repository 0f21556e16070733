// Classic IPC handles. Plain memory moves into a memory file as it is first exported, which an importer opens through /proc.
#include "sim.h"

#ifdef __linux__

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HANDLE_MAGIC 0x6d656d6370696d73ull

typedef struct {
  u64 magic, process, file, inode, size, device, unused[2];
} MemoryTicket;
_Static_assert(sizeof(MemoryTicket) == sizeof(CUipcMemHandle), "");

// An allocation that has been exported, or imported and how often.
typedef struct Shared {
  MemoryTicket ticket;
  CUdeviceptr base;
  u64 id;
  int opens;
  struct Shared *next;
} Shared;

static Shared *exports, *imports;

// Closes the files of allocations that have been freed, and returns the export of one that has not.
static Shared *find_export(u64 id) {
  for (Shared **link = &exports, *s; (s = *link);) {
    const Alloc *a = alloc_visible(s->base);
    if (a && a->id == s->id) {
      link = &s->next;
    } else {
      *link = s->next;
      file_close(s->ticket.file);
      free(s);
    }
  }
  Shared *s = exports;
  while (s && s->id != id) s = s->next;
  return s;
}

static bool move_to_file(const Alloc *a, int file) {
  size_t size = round_up(a->visible.size, PAGE);
  void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (copy == MAP_FAILED) return false;
  memcpy(copy, at(a->visible.base), a->visible.size);
  return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, at(a->visible.base)) != MAP_FAILED;
}

// Any address in an allocation gives the handle of all of it.
API cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
  ENTER();
  CURRENT(c);
  const Alloc *a = alloc_visible(address);
  REQUIRE(out && a && a->origin == PLAIN && a->space == DEVICE_MEMORY);
  Shared *s = find_export(a->id);
  if (!s) {
    struct stat info;
    int file = file_create(round_up(a->visible.size, PAGE));
    if (file < 0 || fstat(file, &info) || !move_to_file(a, file)) {
      file_close(file);
      return fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot create a memory file");
    }
    s = NEW(Shared);
    *s = (Shared){{HANDLE_MAGIC, getpid(), file, info.st_ino, a->visible.size, a->device, {0}}, a->visible.base, a->id, 0, exports};
    exports = s;
  }
  memcpy(out, &s->ticket, sizeof *out);
  return CUDA_SUCCESS;
}

static Range *map_ticket(const MemoryTicket *t) {
  char path[64];
  struct stat info;
  snprintf(path, sizeof path, "/proc/%llu/fd/%llu", t->process, t->file);
  if (stat(path, &info) || info.st_ino != t->inode || (u64)info.st_size < t->size) return NULL;
  int file = open(path, O_RDWR | O_CLOEXEC);
  Range *region = file < 0 ? NULL : region_map(t->size, file, 0);
  file_close(file);
  return region;
}

// A second import gives the same address, and needs a close of its own.
API cuIpcOpenMemHandle_v2(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags) {
  ENTER();
  CURRENT(c);
  MemoryTicket t;
  memcpy(&t, &handle, sizeof t);
  REQUIRE(out && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && t.magic == HANDLE_MAGIC);
  if (t.process == (u64)getpid()) return fail(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own memory");
  TRY(check_device(t.device));
  Shared *s = imports;
  while (s && memcmp(&s->ticket, &t, sizeof t)) s = s->next;
  if (!s) {
    Range *region = map_ticket(&t);
    if (!region) return fail(CUDA_ERROR_INVALID_HANDLE, "the exported memory no longer exists");
    // Like registered memory it is not the driver's to poison or free.
    Alloc *a = alloc_new(region->base, t.size, DEVICE_MEMORY, REGISTERED, t.device);
    a->region = region;
    a->owner = owned_by(c);
    alloc_arrive(a);
    alloc_count(a, 1);
    s = NEW(Shared);
    *s = (Shared){t, region->base, a->id, 0, imports};
    imports = s;
  }
  s->opens++;
  *out = s->base;
  return CUDA_SUCCESS;
}

API cuIpcCloseMemHandle(CUdeviceptr address) {
  ENTER_WITH_EFFECT(RELEASES, cuIpcCloseMemHandle(address));
  CURRENT(c);
  Shared **link = &imports, *s;
  while ((s = *link) && s->base != address) link = &s->next;
  if (!s) return violate(CUDA_ERROR_INVALID_VALUE, "no import starts at %#llx", address);
  if (--s->opens) return CUDA_SUCCESS;
  *link = s->next;
  free(s);
  Alloc *a = alloc_visible(address);
  alloc_hide(a);
  alloc_count(a, -1);
  alloc_depart(a);
  region_unmap(a->region);
  free(a);
  return CUDA_SUCCESS;
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

static CUresult unsupported(void) { return fail(CUDA_ERROR_NOT_SUPPORTED, "sharing between processes needs Linux"); }

API cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
  ENTER();
  return unsupported();
}

API cuIpcOpenMemHandle_v2(CUdeviceptr *out, CUipcMemHandle handle, unsigned flags) {
  ENTER();
  return unsupported();
}

API cuIpcCloseMemHandle(CUdeviceptr address) {
  ENTER();
  return unsupported();
}

#endif
