// What the operating system provides: the heap, time, and the address space behind simulated memory.
#include "sim.h"

#include <time.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/mman.h>
#endif

// Every region of address space that the driver holds. An address in one is never pageable memory.
static Range *regions;

static void *must(void *memory) {
  if (memory) return memory;
  fputs("simulated driver: the host is out of memory\n", stderr);
  abort();
}

void *zeroed(size_t size) { return must(calloc(1, size ? size : 1)); }

// Makes room for one more item. The capacity is implied: the count, rounded up to a power of two.
void *grown(void *array, size_t count, size_t item) {
  return count & (count - 1) ? array : must(realloc(array, (count ? 2 * count : 1) * item));
}

double now_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

void pause_unlocked(void) {
  pthread_mutex_unlock(&lock);
  nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
  pthread_mutex_lock(&lock);
}

#ifdef _WIN32

static void *reserve(void *hint, size_t size) { return VirtualAlloc(hint, size, MEM_RESERVE, PAGE_NOACCESS); }

static void unreserve(void *start, size_t size) {
  (void)size;
  VirtualFree(start, 0, MEM_RELEASE);
}

bool pages_commit(CUdeviceptr base, size_t size, int file, size_t offset) {
  (void)file, (void)offset;
  return VirtualAlloc(at(base), size, MEM_COMMIT, PAGE_READWRITE);
}

void pages_release(CUdeviceptr base, size_t size) { VirtualFree(at(base), size, MEM_DECOMMIT); }

static bool page_exists(CUdeviceptr address) {
  MEMORY_BASIC_INFORMATION info;
  return VirtualQuery(at(address), &info, sizeof info) && info.State == MEM_COMMIT;
}

int file_create(size_t size) {
  (void)size;
  return -1;
}

void file_discard(int file, size_t offset, size_t size) { (void)file, (void)offset, (void)size; }

#else

#define LAZY (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static void *reserve(void *hint, size_t size) {
  void *start = mmap(hint, size, PROT_NONE, LAZY, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

static void unreserve(void *start, size_t size) { munmap(start, size); }

bool pages_commit(CUdeviceptr base, size_t size, int file, size_t offset) {
  int flags = MAP_FIXED | (file < 0 ? LAZY : MAP_SHARED);
  return mmap(at(base), size, PROT_READ | PROT_WRITE, flags, file, file < 0 ? 0 : offset) != MAP_FAILED;
}

void pages_release(CUdeviceptr base, size_t size) { mmap(at(base), size, PROT_NONE, LAZY | MAP_FIXED, -1, 0); }

static bool page_exists(CUdeviceptr address) { return !msync(at(address - address % getpagesize()), 1, MS_ASYNC); }

int file_create(size_t size) {
  int file = memfd_create("simulated-cuda", MFD_CLOEXEC);
  if (file < 0 || file_resize(file, size)) return file;
  close(file);
  return -1;
}

void file_discard(int file, size_t offset, size_t size) {
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

#endif

bool file_resize(int file, size_t size) { return !ftruncate(file, size); }

void file_close(int file) {
  if (file >= 0) close(file);
}

bool pages_exist(CUdeviceptr base, size_t size) {
  return base + size > base && page_exists(base) && page_exists(base + size - 1);
}

typedef struct {
  Range range;
  void *start;
  size_t length;
} Region;

// The spare space at the end keeps regions apart, so that no two ever look like one.
Range *region_reserve(size_t size, size_t alignment, CUdeviceptr hint) {
  if (size > (size_t)1 << 46 || alignment > (size_t)1 << 40) return NULL;
  alignment = MAX(alignment, PAGE);
  size_t length = round_up(size, PAGE) + alignment;
  void *start = hint ? reserve(at(hint), length) : NULL;
  if (!start && !(start = reserve(NULL, length))) return NULL;
  Region *r = NEW(Region);
  *r = (Region){{.base = round_up((uintptr_t)start, alignment), .size = round_up(size, PAGE)}, start, length};
  range_insert(&regions, &r->range);
  return &r->range;
}

Range *region_map(size_t size, int file, size_t offset) {
  Range *r = region_reserve(size, 0, 0);
  if (!r || pages_commit(r->base, r->size, file, offset)) return r;
  region_unmap(r);
  return NULL;
}

// The last few small regions keep their addresses, so that a stale pointer is recognised as one.
void region_unmap(Range *region) {
  static Range *recent[8];
  static unsigned next;
  if (region->size <= GRANULE) {
    pages_release(region->base, region->size);
    Range **slot = &recent[next++ % LENGTH(recent)], *oldest = *slot;
    *slot = region;
    if (!(region = oldest)) return;
  }
  range_remove(&regions, region);
  unreserve(((Region *)region)->start, ((Region *)region)->length);
  free(region);
}

bool region_overlaps(CUdeviceptr base, size_t size) { return range_overlap(regions, base, size); }
