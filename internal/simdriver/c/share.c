// Sharing pools, allocations and events between processes, through memory files. Linux only.
#include "sim.h"

#ifdef __linux__

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define POOL_MAGIC 0x6c6f6f706d6973ull

// The start of a pool's file. Its chunks follow from the next page.
typedef struct {
  u64 magic, identity;
  CUmemPoolProps props;
} Header;

// What travels in the 64 opaque bytes of an exported pointer or event.
typedef struct {
  u64 identity, offset, size, process, file, unused[2], checksum;
} Ticket;
_Static_assert(sizeof(Ticket) == sizeof(CUmemPoolPtrExportData) && sizeof(Ticket) == sizeof(CUipcEventHandle), "");

static u64 new_identity(void) { return (u64)getpid() << 40 | next_id(); }

static u64 checksum(const Ticket *t) {
  u64 sum = 0xcbf29ce484222325ull;
  for (const unsigned char *b = (const void *)t; b < (const unsigned char *)&t->checksum; b++) sum = (sum ^ *b) * 0x100000001b3ull;
  return sum;
}

static void write_ticket(void *out, Ticket t) {
  t.checksum = checksum(&t);
  memcpy(out, &t, sizeof t);
}

static bool read_ticket(const void *bytes, Ticket *t) {
  memcpy(t, bytes, sizeof *t);
  return t->checksum == checksum(t);
}

CUresult share_pool(Pool *p) {
  Header header = {POOL_MAGIC, p->identity = new_identity(), p->props};
  p->file = file_create(p->file_size = PAGE);
  if (p->file >= 0 && pwrite(p->file, &header, sizeof header, 0) == sizeof header) return CUDA_SUCCESS;
  return fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot create a memory file");
}

API cuMemPoolExportToShareableHandle(void *out, CUmemoryPool handle, CUmemAllocationHandleType type, u64 flags) {
  ENTER();
  FIND(Pool, p, POOL, handle);
  REQUIRE(out && !flags && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && p->file >= 0 && !p->imported);
  int file = fcntl(p->file, F_DUPFD_CLOEXEC, 0);
  if (file < 0) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no file descriptor is free");
  *(int *)out = file;
  return CUDA_SUCCESS;
}

// A second import gives the same handle and takes no reference: one destroy ends both.
API cuMemPoolImportFromShareableHandle(CUmemoryPool *out, void *handle, CUmemAllocationHandleType type, u64 flags) {
  ENTER();
  REQUIRE(out && !flags && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  int file = (int)(intptr_t)handle;
  Header header;
  if (pread(file, &header, sizeof header, 0) != sizeof header || header.magic != POOL_MAGIC)
    return fail(CUDA_ERROR_INVALID_VALUE, "file descriptor %d is not a pool", file);
  Pool *p = pools;
  while (p && !(p->imported && !p->destroyed && p->identity == header.identity)) p = p->next;
  if (!p) {
    if ((file = fcntl(file, F_DUPFD_CLOEXEC, 0)) < 0) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no file descriptor is free");
    p = pool_new(&header.props);
    p->imported = true;
    p->identity = header.identity;
    p->file = file;
  }
  *out = p->handle;
  return CUDA_SUCCESS;
}

API cuMemPoolExportPointer(CUmemPoolPtrExportData *out, CUdeviceptr address) {
  ENTER();
  const Alloc *a = alloc_visible(address);
  REQUIRE(out && a && a->visible.base == address && a->origin == POOLED && a->pool->file >= 0);
  write_ticket(out, (Ticket){.identity = a->pool->identity, .offset = pool_file_offset(a), .size = a->visible.size});
  return CUDA_SUCCESS;
}

// The real drivers differ on a second import, so it counts as misuse.
API cuMemPoolImportPointer(CUdeviceptr *out, CUmemoryPool handle, CUmemPoolPtrExportData *data) {
  ENTER();
  FIND(Pool, p, POOL, handle);
  REQUIRE(out && data && p->imported);
  Ticket t;
  if (!read_ticket(data, &t) || t.identity != p->identity) return fail(CUDA_ERROR_INVALID_VALUE, "not an allocation of this pool");
  Range *import = range_overlap(p->imports, t.offset, t.size);
  if (import && (import->base != t.offset || import->size != t.size))
    return violate(CUDA_ERROR_INVALID_VALUE, "the exporter has reused memory that is still imported");
  if (import) return violate(CUDA_ERROR_ALREADY_MAPPED, "the allocation is imported already");
  size_t skip = t.offset % PAGE;
  Range *region = region_map(skip + t.size, p->file, t.offset - skip);
  if (!region) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no room for %llu bytes", t.size);
  Alloc *a = alloc_new(region->base + skip, t.size, p->space, IMPORTED, p->device);
  a->region = region;
  a->pool = p;
  a->detail = import = NEW(Range);
  *import = (Range){.base = t.offset, .size = t.size, .owner = a};
  range_insert(&p->imports, import);
  p->blocks++;
  alloc_arrive(a);
  alloc_count(a, 1);
  *out = a->visible.base;
  return CUDA_SUCCESS;
}

static void unmap_import(Alloc *a) {
  alloc_depart(a);
  region_unmap(a->region);
  a->pool->blocks--;
  pool_collect(a->pool);
  free(a);
}

static void run_unmap_import(Op *op, Context *context) {
  (void)context;
  unmap_import(op->object);
}

void import_free(Alloc *a, Stream *s) {
  range_remove(&a->pool->imports, a->detail);
  free(a->detail);
  if (s) submit(s, op_on(run_unmap_import, a));
  else unmap_import(a);
}

static SharedEvent *map_event(int file) {
  struct stat info;
  if (file < 0 || fstat(file, &info) || info.st_size != sizeof(SharedEvent)) return NULL;
  void *e = mmap(NULL, sizeof(SharedEvent), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return e == MAP_FAILED ? NULL : e;
}

CUresult shared_event_create(SharedEvent **out, int *file) {
  if (!(*out = map_event(*file = file_create(sizeof(SharedEvent))))) {
    file_close(*file);
    return fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot create a memory file");
  }
  (*out)->identity = new_identity();
  return CUDA_SUCCESS;
}

void shared_event_describe(const SharedEvent *e, int file, CUipcEventHandle *out) {
  write_ticket(out, (Ticket){.identity = e->identity, .process = getpid(), .file = file});
}

CUresult shared_event_open(const CUipcEventHandle *handle, SharedEvent **out) {
  Ticket t;
  if (!read_ticket(handle, &t) || !t.process) return fail(CUDA_ERROR_INVALID_VALUE, "not the handle of an event");
  if (t.process == (u64)getpid()) return fail(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own event");
  char path[64];
  snprintf(path, sizeof path, "/proc/%llu/fd/%llu", t.process, t.file);
  int file = open(path, O_RDWR | O_CLOEXEC);
  *out = map_event(file);
  file_close(file);
  if (*out && (*out)->identity == t.identity) return CUDA_SUCCESS;
  if (*out) shared_event_close(*out, -1);
  return fail(CUDA_ERROR_INVALID_HANDLE, "the exported event no longer exists");
}

u64 shared_event_record(SharedEvent *e) {
  e->recorder = getpid();
  return ++e->recorded;
}

// The work of a process that has died counts as done. Its exe link vanishes before it is reaped.
bool shared_event_reached(const SharedEvent *e, u64 count) {
  if (e->completed >= count) return true;
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/exe", (int)e->recorder);
  return access(path, F_OK);
}

void shared_event_close(SharedEvent *e, int file) {
  munmap(e, sizeof *e);
  file_close(file);
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

static CUresult unsupported(void) { return fail(CUDA_ERROR_NOT_SUPPORTED, "sharing between processes needs Linux"); }

API cuMemPoolExportToShareableHandle(void *out, CUmemoryPool handle, CUmemAllocationHandleType type, u64 flags) {
  ENTER();
  return unsupported();
}

API cuMemPoolImportFromShareableHandle(CUmemoryPool *out, void *handle, CUmemAllocationHandleType type, u64 flags) {
  ENTER();
  return unsupported();
}

API cuMemPoolExportPointer(CUmemPoolPtrExportData *out, CUdeviceptr address) {
  ENTER();
  return unsupported();
}

API cuMemPoolImportPointer(CUdeviceptr *out, CUmemoryPool handle, CUmemPoolPtrExportData *data) {
  ENTER();
  return unsupported();
}

CUresult share_pool(Pool *p) { return unsupported(); }
CUresult shared_event_create(SharedEvent **out, int *file) { return unsupported(); }
CUresult shared_event_open(const CUipcEventHandle *handle, SharedEvent **out) { return unsupported(); }

// Nothing shared can exist, so nothing reaches these.
void import_free(Alloc *a, Stream *s) { abort(); }
void shared_event_describe(const SharedEvent *e, int file, CUipcEventHandle *out) { abort(); }
u64 shared_event_record(SharedEvent *e) { abort(); }
bool shared_event_reached(const SharedEvent *e, u64 count) { abort(); }
void shared_event_close(SharedEvent *e, int file) { abort(); }

#endif
