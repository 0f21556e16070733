// Allocations made during capture. The address is fixed then, and each launch allocates it anew.
#include "sim.h"

typedef struct GraphAlloc {
  Alloc *alloc;
  const Graph *graph;
  int references;   // nodes, a free in flight, and being outstanding
  bool outstanding; // launched and not yet freed
  bool backed;      // counted in the statistics: from a launch until a trim or its end
  bool has_free_node;
  int launches; // that have yet to reach the allocation
  struct GraphAlloc *next;
} GraphAlloc;

static GraphAlloc *all;
static struct {
  u64 backed, values[CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH + 1];
} stats[DEVICES];

static void set_reserved(int device, u64 bytes) {
  u64 *v = stats[device].values;
  device_bytes[device] += bytes - v[CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT];
  v[CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = bytes;
  v[CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = MAX(v[CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH], bytes);
}

void graph_memory_reset(int device) {
  if (stats[device].backed) return;
  set_reserved(device, 0);
  memset(&stats[device], 0, sizeof *stats);
}

static void set_backed(GraphAlloc *g, bool backed) {
  if (g->backed == backed) return;
  g->backed = backed;
  int device = g->alloc->device;
  u64 *v = stats[device].values, size = g->alloc->visible.size;
  u64 used = round_up(stats[device].backed += backed ? size : -size, GRANULE);
  v[CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = used;
  v[CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = MAX(v[CU_GRAPH_MEM_ATTR_USED_MEM_HIGH], used);
  set_reserved(device, MAX(v[CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT], used));
}

static void release(GraphAlloc *g) {
  if (--g->references) return;
  GraphAlloc **link = &all;
  while (*link != g) link = &(*link)->next;
  *link = g->next;
  set_backed(g, false);
  alloc_hide(g->alloc);
  alloc_depart(g->alloc);
  region_unmap(g->alloc->region);
  free(g->alloc);
  free(g);
}

static void set_outstanding(GraphAlloc *g, bool outstanding) {
  if (g->outstanding == outstanding) return;
  g->outstanding = outstanding;
  alloc_count(g->alloc, outstanding ? 1 : -1);
  if (outstanding) g->references++;
  else release(g);
}

static void run_alloc_node(Op *op, Context *context) {
  (void)context;
  GraphAlloc *g = op->object;
  g->launches--;
  alloc_depart(g->alloc);
  alloc_arrive(g->alloc);
}

static void run_free_node(Op *op, Context *context) {
  (void)context;
  alloc_depart(((GraphAlloc *)op->object)->alloc);
}

// Not even cuMemFree waits for a graph.
static void check_launches_done(const GraphAlloc *g) {
  if (g->launches && !g->outstanding) violate(0, "%#llx is freed before its graph has allocated it", g->alloc->visible.base);
}

static void run_free(Op *op, Context *context) {
  check_launches_done(op->object);
  run_free_node(op, context);
  release(op->object);
}

CUresult graph_allocate(Stream *s, const Pool *p, size_t size, CUdeviceptr *out) {
  if (p->space != DEVICE_MEMORY || p->props.handleTypes)
    return invalidate(s->capture, CUDA_ERROR_NOT_SUPPORTED, "a graph allocates only device memory that is not shared");
  TRY(check_limit(p->device, size));
  Range *region = size <= CAPACITY ? region_map(size, -1, 0) : NULL;
  if (!region) return fail(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);
  GraphAlloc *g = NEW(GraphAlloc);
  Alloc *a = alloc_new(region->base, size, DEVICE_MEMORY, GRAPH_OWNED, p->device);
  a->region = region;
  a->detail = g;
  memcpy(a->access, p->access, sizeof a->access);
  *g = (GraphAlloc){.alloc = a, .graph = s->capture->graph, .references = 1, .next = all};
  all = g;
  submit(s, op_on(run_alloc_node, g));
  *out = region->base;
  return CUDA_SUCCESS;
}

CUresult graph_free(Alloc *a, Stream *s) {
  GraphAlloc *g = a->detail;
  if (s && s->capture) {
    if (g->has_free_node) return violate(CUDA_ERROR_INVALID_VALUE, "double free: a graph frees %#llx already", a->visible.base);
    g->has_free_node = true;
    g->references++;
    submit(s, op_on(run_free_node, g));
    return CUDA_SUCCESS;
  }
  if (!g->outstanding) return fail(CUDA_ERROR_INVALID_VALUE, "no launch has left %#llx allocated", a->visible.base);
  g->references++;
  set_outstanding(g, false);
  if (s) submit(s, op_on(run_free, g));
  else run_free(&(Op){.object = g}, NULL);
  return CUDA_SUCCESS;
}

bool is_memory_node(const Op *op) { return op->run == run_alloc_node || op->run == run_free_node; }

CUresult memory_node_check(const Op *op, const Graph *graph, bool auto_free) {
  const GraphAlloc *g = op->object;
  if (op->run == run_alloc_node && g->outstanding && !auto_free)
    return fail(CUDA_ERROR_INVALID_VALUE, "an allocation of the previous launch has not been freed");
  if (op->run == run_free_node && g->graph != graph && !g->outstanding)
    return fail(CUDA_ERROR_INVALID_VALUE, "the graph frees memory that is not allocated");
  return CUDA_SUCCESS;
}

void memory_node_launch(const Op *op) {
  GraphAlloc *g = op->object;
  if (op->run == run_alloc_node) {
    g->launches++;
    set_backed(g, true);
  }
  set_outstanding(g, op->run == run_alloc_node);
}

void memory_node_drop(const Op *op) {
  GraphAlloc *g = op->object;
  if (op->run == run_alloc_node) g->graph = NULL;
  else g->has_free_node = false;
  release(g);
}

API cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *out) {
  ENTER();
  TRY(check_device(device));
  REQUIRE(out && (unsigned)attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  *(u64 *)out = stats[device].values[attribute];
  return CUDA_SUCCESS;
}

API cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
  ENTER();
  TRY(check_device(device));
  REQUIRE(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  REQUIRE(value && *(u64 *)value == 0);
  stats[device].values[attribute] = stats[device].values[attribute - 1];
  return CUDA_SUCCESS;
}

API cuDeviceGraphMemTrim(CUdevice device) {
  ENTER();
  TRY(check_device(device));
  TRY(unsafe_call());
  for (GraphAlloc *g = all; g; g = g->next)
    if (g->alloc->device == device && !g->outstanding && !g->alloc->is_resident) set_backed(g, false);
  set_reserved(device, stats[device].values[CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT]);
  return CUDA_SUCCESS;
}
