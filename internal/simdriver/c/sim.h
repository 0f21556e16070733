// What the files of the simulated driver share. One lock guards all of it: an entry point holds it
// from ENTER until it returns, and lets go only while it waits.
#ifndef SIM_H
#define SIM_H

#define _GNU_SOURCE
// cuda.h is the one that header.go writes, except in the test that takes NVIDIA's.
// These make that one declare every revision under its exported name, so that the compiler checks ours.
#define __CUDA_API_VERSION_INTERNAL
#define __CUDA_API_PUSH_VISIBILITY_DEFAULT
#include <cuda.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define API EXPORT CUresult CUDAAPI
#ifdef __clang__
#define FORMAT(at) __attribute__((format(printf, at, at + 1)))
#else
#define FORMAT(at) __attribute__((format(gnu_printf, at, at + 1)))
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define PAGE (64 * KIB) // a multiple of the page size of every platform
#define DEVICES 256 // the most there can be; device_count is how many there are
#define CAPACITY (8192 * MIB)
#define HOST_CAPACITY (8 * CAPACITY) // the limit of one allocation or pool of pinned or managed memory
#define GRANULE (32 * MIB)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NEW(type) ((type *)zeroed(sizeof(type)))
#define APPEND(array, count) (*((array) = grown(array, count, sizeof *(array)), &(array)[(count)++]))

typedef unsigned long long u64;
typedef struct Alloc Alloc;
typedef struct Capture Capture;
typedef struct Graph Graph;
typedef struct Kernel Kernel;
typedef struct Op Op;
typedef struct Pool Pool;
typedef struct Stream Stream;

static inline size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }
static inline void *at(CUdeviceptr address) { return (void *)(uintptr_t)address; }

// entry.c

typedef struct Symbol {
  const char *name;
  u64 calls;
  struct Symbol *next;
} Symbol;

enum { BEFORE_INIT = 1, THREAD_STATE = 2, DESCRIBES_ERROR = 4, RELEASES = 8, SUBMITS = 16 };

#define ENTER_AS(since, traits)                                                      \
  static Symbol symbol = {.name = __func__};                                         \
  __attribute__((cleanup(leave))) CUresult entered = enter(&symbol, since, traits); \
  if (entered) return entered
#define ENTER() ENTER_AS(0, 0)
#define ENTER_SINCE(version) ENTER_AS(version, 0)
// For a call whose fault can come after its effect, which `again`, the same call, then has.
#define ENTER_WITH_EFFECT(traits, again) \
  ENTER_AS(0, traits);                   \
  if (thread.fault) return begin_faulty_call(), end_faulty_call(again)
#define TRY(call)              \
  do {                         \
    CUresult result_ = (call); \
    if (result_) return result_; \
  } while (0)
#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : fail(CUDA_ERROR_INVALID_VALUE, "expected %s", #condition))

// Objects tied to a context name its generation too: the last release destroys them with it.
typedef struct Context {
  int device, retains;
  unsigned generation;
  CUresult sticky;
  bool peer_enabled[DEVICES];
  Stream *legacy;
  struct Mark *blockers; // kernels that have a copy queued behind them
  size_t blocker_count;
  int streams, stream_steps;
  bool frozen;
  int visiting_pools; // waits for events that are about to end
} Context;

typedef struct {
  Context *context;
  unsigned generation;
} Owner;

typedef struct {
  u64 id;
  const char *call;
  int device; // that the call or the stream's work concerns, as far as is known, or -1
  Context *stack[64];
  int depth;
  CUstreamCaptureMode mode;
  bool in_host_function;
  Stream *per_thread[DEVICES];
  char reason[256];
  CUresult fault; // to return once the call has had its effect
  CUresult withheld; // that fault, meanwhile
  CUresult code; // that goes with the reason
} Thread;

extern pthread_mutex_t lock;
extern __thread Thread thread;
extern int version;
extern bool initialized;

CUresult enter(Symbol *symbol, int since, int traits);
void leave(CUresult *entered);
void begin_faulty_call(void);
CUresult end_faulty_call(CUresult real);
FORMAT(2) CUresult fail(CUresult code, const char *format, ...);
FORMAT(2) CUresult violate(CUresult code, const char *format, ...);
u64 next_id(void);

// control.c

typedef enum {
  STREAM, EVENT, POOL, MODULE, GRAPH, EXEC, USER_OBJECT, PHYSICAL, LOG_CALLBACK,
  ALLOCATIONS, ALLOCATED_BYTES, REGISTRATIONS, RESERVATIONS, MAPPINGS, RETAINS, CAPTURES,
  FUNCTION, // belongs to its module, so it is not reported
  KINDS
} Kind;

extern int64_t live[KINDS];
extern bool strict;

CUresult observe_call(Symbol *symbol, int traits);
void refund_call(void);
void record_violation(const char *text);

// For the functions that only Go calls, which are no driver calls.
static inline void unlock(int *locked) {
  (void)locked;
  pthread_mutex_unlock(&lock);
}
#define LOCKED() __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)

// lease.c

bool is_leased(int device);
CUresult check_limit(int device, size_t size);
void count_in_use(int device, int64_t bytes);
void note_ruin(int device); // its context ends after a kernel's fault
void apply_limit(int device, size_t *available, size_t *total);

// log.c

void log_and_unlock(const char *message);

// handle.c

void *handle_open(Kind kind, void *object);
void handle_close(Kind kind, void *handle);
CUresult handle_find(Kind kind, const void *handle, void *object_out);
#define FIND(type, name, kind, handle) \
  type *name;                          \
  TRY(handle_find(kind, handle, &name))

// range.c: a tree of disjoint address ranges.

typedef struct Range {
  CUdeviceptr base;
  size_t size, largest;
  void *owner;
  struct Range *left, *right;
} Range;

void range_insert(Range **tree, Range *range);
void range_remove(Range **tree, Range *range);
Range *range_overlap(Range *tree, CUdeviceptr base, size_t size);
Range *range_fit(Range *tree, size_t size);
static inline Range *range_at(Range *tree, CUdeviceptr address) { return range_overlap(tree, address, 1); }
static inline bool range_holds(const Range *r, CUdeviceptr base, size_t size) {
  return base >= r->base && size <= r->size && base - r->base <= r->size - size;
}

// system.c

void *zeroed(size_t size);
void *grown(void *array, size_t count, size_t item);
double now_ms(void);
void pause_unlocked(void);
Range *region_reserve(size_t size, size_t alignment, CUdeviceptr hint);
Range *region_map(size_t size, int file, size_t offset);
void region_unmap(Range *region);
bool region_overlaps(CUdeviceptr base, size_t size);
bool pages_commit(CUdeviceptr base, size_t size, int file, size_t offset);
void pages_release(CUdeviceptr base, size_t size);
bool pages_exist(CUdeviceptr base, size_t size);
int file_create(size_t size);
bool file_resize(int file, size_t size);
void file_discard(int file, size_t offset, size_t size);
void file_close(int file);

// device.c

extern int device_count;
extern size_t device_bytes[DEVICES];
CUuuid device_uuid(int device);

CUresult check_device(int device);
CUresult require_feature(int device, CUdevice_attribute feature);
int device_attribute(int device, CUdevice_attribute attribute);
bool override_attribute(int device, int attribute, int value);
void clear_overrides(void);

// context.c

extern Context contexts[DEVICES];

CUresult current_context(Context **out);
CUresult context_find(CUcontext handle, Context **out);
CUresult check_owner(Owner owner);
static inline Owner owned_by(Context *c) { return (Owner){c, c->generation}; }
#define CURRENT(name) \
  Context *name;      \
  TRY(current_context(&name))

// queue.c

// A place in a stream. Stream records are reused but never freed, and their counters only grow,
// so a mark stays valid for ever.
typedef struct Mark {
  Stream *stream;
  u64 position;
} Mark;

#define CAPTURE_STREAMS 64
// For each stream of a capture, the number of its nodes that come before some point.
typedef struct {
  unsigned nodes[CAPTURE_STREAMS];
} Clock;

struct Stream {
  Owner owner;
  u64 id;
  unsigned flags;
  int priority;
  bool destroyed;
  CUmemoryPool unseen_pool; // the last that it has freed to since a wait for it
  u64 submitted, completed, last_kernel;
  Op *head, *tail;
  Stream *next;                   // in the ready queue, another stream's waiters, or the spare list
  Stream *waiters;                // streams whose first operation waits for this one
  Stream *next_busy, **busy_link; // in the list of streams with work
  Capture *capture;
  int member;
};

// One side of a copy or fill. The id is that of the allocation it was checked against, or 0 for pageable memory.
typedef struct {
  CUdeviceptr address;
  size_t pitch;
  u64 id;
} Operand;

struct Op {
  Op *next;
  size_t data_size;
  Mark after;
  bool replayed;
  void (*run)(Op *op, Context *context);
  Kernel *kernel; // holds a reference to its module
  union {
    void *object;
    struct { CUhostFn function; CUstreamCallback callback; CUstream stream; void *data; } host;
    struct { Operand to, from; size_t width, height; unsigned pattern, unit; } copy;
    struct { unsigned grid[3], block[3], shared, cluster[3]; bool cooperative; } launch;
    struct { void *event; u64 count; } signal;
  };
  unsigned char data[];
};

Op *op_new(void (*run)(Op *, Context *), size_t data_size);
Op *op_on(void (*run)(Op *, Context *), void *object);
Op *op_clone(const Op *op);
void op_free(Op *op);
Stream *stream_new(Context *context, unsigned flags);
void stream_retire(Stream *s);
void submit(Stream *s, Op *op);
void submit_wait(Stream *s, Mark mark);
void run_on_driver_thread(CUhostFn function, void *data);
void run_host_function(Op *op, Context *context);
void await(Mark mark);
void await_context(Context *context);
void await_running_kernels(Context *context);
static inline Mark stream_end(Stream *s) { return (Mark){s, s->submitted}; }
static inline bool reached(Mark m) { return !m.stream || m.stream->completed >= m.position; }
static inline bool is_legacy(const Stream *s) { return s == s->owner.context->legacy; }

// contention.c

void queue_for_copy_engine(Stream *s, bool download);
void make_room_for_stream(Context *c);
void await_thaw(Context *c);

// stream.c

CUresult stream_find(CUstream handle, Stream **out);
CUresult stream_for_work(CUstream handle, Stream **out);
#define WORK_ON(name, handle) \
  Stream *name;               \
  TRY(stream_for_work(handle, &name))

// capture.c

struct Capture {
  u64 id, thread;
  CUstreamCaptureMode mode;
  bool invalid;
  Graph *graph;
  CUgraph handle;
  int members;
  Stream *streams[CAPTURE_STREAMS]; // the first began the capture
  Clock clocks[CAPTURE_STREAMS];
  Capture *next;
};

CUresult unsafe_call(void);
CUresult invalidate(Capture *capture, CUresult code, const char *why);
CUresult refuse_capturing(Stream *s);
CUresult check_capture_state(Stream *s);
CUresult check_context_not_capturing(Context *context);
Capture *capture_by_id(u64 id);
CUresult capture_join(Stream *s, Capture *capture, const Clock *clock);
void capture_add(Stream *s, Op *op);
bool is_being_captured(const Graph *g);
void capture_abandon(Stream *s);

// memory.c

typedef enum { DEVICE_MEMORY, HOST_MEMORY, MANAGED_MEMORY } Space;
typedef enum { PLAIN, REGISTERED, POOLED, IMPORTED, GRAPH_OWNED, MAPPED, MODULE_OWNED } Origin;

// An allocation has two lives. Calls see it from the call that allocates it to the call that frees
// it. Stream work sees it from the moment a stream reaches the one until a stream reaches the other.
struct Alloc {
  Range visible, resident;
  bool is_resident;
  u64 id;
  Space space;
  Origin origin;
  int device;
  Owner owner;                       // PLAIN and REGISTERED
  unsigned char access[DEVICES];     // MAPPED and GRAPH_OWNED
  Range *region;                     // PLAIN, IMPORTED and GRAPH_OWNED
  Pool *pool;                        // POOLED and IMPORTED
  struct Advice *advice;             // managed memory
  void *detail;                      // private to the file that made the allocation
};

Alloc *alloc_new(CUdeviceptr base, size_t size, Space space, Origin origin, int device);
void alloc_hide(Alloc *a);
void alloc_arrive(Alloc *a);
void alloc_depart(Alloc *a);
void alloc_count(const Alloc *a, int sign);
Alloc *alloc_visible(CUdeviceptr address);
Alloc *alloc_resident(CUdeviceptr address);
CUresult alloc_to_free(CUdeviceptr address, Alloc **out);
bool alloc_spans(const Alloc *a, CUdeviceptr address, size_t size, Alloc *(*find)(CUdeviceptr));
CUmemAccess_flags alloc_access(const Alloc *a, int device);
CUresult alloc_free(Alloc *a, Stream *s);
void poison(CUdeviceptr base, size_t size, int byte);
enum { FRESH_BYTE = 0xCD, FREED_BYTE = 0xDD };

// pool.c, pool_blocks.c and share.c

struct Pool {
  CUmemoryPool handle;
  CUmemPoolProps props;
  Space space;
  int device;
  bool is_default, imported, destroyed;
  unsigned char access[DEVICES]; // CUmemAccess_flags
  int reuse[3];
  u64 threshold, limit, reserved, reserved_peak, used, used_peak;
  size_t blocks; // allocations whose free has not run yet
  Range *idle;
  struct Lane *lanes;
  int file; // -1 unless shared
  size_t file_size;
  u64 identity;
  Range *imports; // by offset in the file
  Pool *next;
};

extern Pool *pools;

bool pool_exists(CUmemoryPool handle);
Pool *pool_new(const CUmemPoolProps *props);
void pool_collect(Pool *p);
void pools_release_excess(void);
void pools_reset(int device);
CUresult pool_allocate(Pool *p, Stream *s, size_t size, CUdeviceptr *out);
void pool_free(Alloc *a, Stream *s);
void pool_trim(Pool *p, size_t keep);
size_t pool_file_offset(const Alloc *a);
CUresult share_pool(Pool *p);
void import_free(Alloc *a, Stream *s);

// The two counters of an event that other processes can see.
typedef struct {
  _Atomic u64 recorded, completed;
  _Atomic int recorder;
  u64 identity;
} SharedEvent;

CUresult shared_event_create(SharedEvent **out, int *file);
void shared_event_describe(const SharedEvent *e, int file, CUipcEventHandle *out);
CUresult shared_event_open(const CUipcEventHandle *handle, SharedEvent **out);
u64 shared_event_record(SharedEvent *e);
bool shared_event_reached(const SharedEvent *e, u64 count);
void shared_event_close(SharedEvent *e, int file);

// graph.c and graph_memory.c

Graph *graph_new(void);
void graph_add(Graph *g, Op *op);
void graph_destroy(CUgraph handle, Graph *g);
CUresult graph_allocate(Stream *s, const Pool *p, size_t size, CUdeviceptr *out);
CUresult graph_free(Alloc *a, Stream *s);
bool is_memory_node(const Op *op);
CUresult memory_node_check(const Op *op, const Graph *g, bool auto_free);
void memory_node_launch(const Op *op);
void memory_node_drop(const Op *op);
void graph_memory_reset(int device);

// copy.c

CUresult check_batch_stream(CUstream handle, Stream **out);
CUresult check_batch_indices(const size_t *indices, size_t index_count, size_t count);

// virtual.c

const Range *allocated_range(const Alloc *a);

// module.c

void kernel_hold(Kernel *k, int change);
bool kernel_unloaded(const Kernel *k);

#endif
