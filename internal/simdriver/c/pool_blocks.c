// The allocator behind a pool. Memory comes from the system in chunks of whole granules. A freed
// block waits in the lane of its stream, where only that stream can reuse it, until the stream
// reaches the free and it becomes idle.
#include "sim.h"

#define ALIGNMENT 512

typedef struct {
  Range *region;
  size_t held; // bytes not yet trimmed
  size_t file_offset;
} Chunk;

typedef struct Lane {
  u64 stream;
  size_t frees;
  Range *blocks;
  struct Lane *next;
} Lane;

// The owner of every extent, idle or not, is its chunk.
typedef struct {
  Range extent; // shrinks as the stream reuses it
  Lane *lane;
  Mark arrival; // set if the block is reused before its previous free has run
} Block;

static void add_idle(Pool *p, Chunk *chunk, CUdeviceptr base, size_t size) {
  if (!size) return;
  Range *neighbours[] = {range_at(p->idle, base - 1), range_at(p->idle, base + size)};
  for (size_t i = 0; i < LENGTH(neighbours); i++) {
    Range *n = neighbours[i];
    if (!n) continue;
    range_remove(&p->idle, n);
    base = MIN(base, n->base);
    size += n->size;
    free(n);
  }
  Range *r = NEW(Range);
  *r = (Range){.base = base, .size = size, .owner = chunk};
  range_insert(&p->idle, r);
}

static void set_reserved(Pool *p, u64 bytes) {
  if (p->space == DEVICE_MEMORY) device_bytes[p->device] += MIN(bytes, p->limit) - MIN(p->reserved, p->limit);
  p->reserved = bytes;
  p->reserved_peak = MAX(p->reserved_peak, bytes);
}

// Returns the size of the whole granules in an extent, and where they end.
static size_t whole_granules(const Range *r, CUdeviceptr *end) {
  CUdeviceptr origin = ((Chunk *)r->owner)->region->base;
  CUdeviceptr start = origin + round_up(r->base - origin, GRANULE);
  *end = origin + (r->base + r->size - origin) / GRANULE * GRANULE;
  return *end > start ? *end - start : 0;
}

static Range *find_trimmable(Range *tree) {
  if (!tree || tree->largest < GRANULE) return NULL;
  CUdeviceptr end;
  if (whole_granules(tree, &end)) return tree;
  Range *found = find_trimmable(tree->left);
  return found ? found : find_trimmable(tree->right);
}

void pool_trim(Pool *p, size_t keep) {
  for (Range *r; p->reserved > keep && p->reserved - keep >= GRANULE && (r = find_trimmable(p->idle));) {
    Chunk *chunk = r->owner;
    CUdeviceptr end;
    size_t size = whole_granules(r, &end);
    size = MIN(size, (p->reserved - keep) / GRANULE * GRANULE);
    range_remove(&p->idle, r);
    add_idle(p, chunk, r->base, end - size - r->base);
    add_idle(p, chunk, end, r->base + r->size - end);
    free(r);
    set_reserved(p, p->reserved - size);
    if (p->file >= 0) file_discard(p->file, chunk->file_offset + (end - size - chunk->region->base), size);
    if (chunk->held -= size) {
      pages_release(end - size, size);
    } else {
      region_unmap(chunk->region);
      free(chunk);
    }
  }
}

// The real driver remaps scattered granules to make room. Trading idle ones for the new chunk, and
// applying the limit to used bytes, gives the same figures.
static bool grow(Pool *p, size_t size) {
  size = round_up(size, GRANULE);
  pool_trim(p, p->reserved - MIN(p->reserved, size));
  size_t more = MIN(p->reserved + size, p->limit) - MIN(p->reserved, p->limit);
  if (p->space == DEVICE_MEMORY && device_bytes[p->device] + more > CAPACITY) return false;
  if (p->file >= 0 && !file_resize(p->file, p->file_size + size)) return false;
  Range *region = region_map(size, p->file, p->file_size);
  if (!region) return false;
  Chunk *chunk = NEW(Chunk);
  *chunk = (Chunk){region, size, p->file_size};
  p->file_size += size;
  add_idle(p, chunk, region->base, size);
  set_reserved(p, p->reserved + size);
  return true;
}

static Lane **lane_link(Pool *p, u64 stream) {
  Lane **link = &p->lanes;
  while (*link && (*link)->stream != stream) link = &(*link)->next;
  return link;
}

static Range carve(Range **tree, Range *from, size_t size) {
  Range taken = {.base = from->base, .size = size, .owner = from->owner};
  range_remove(tree, from);
  from->base += size;
  if (from->size -= size) range_insert(tree, from);
  return taken;
}

static void run_arrive(Op *op, Context *context) {
  (void)context;
  alloc_arrive(op->object);
}

CUresult pool_allocate(Pool *p, Stream *s, size_t size, CUdeviceptr *out) {
  if (size > p->limit - p->used) return fail(CUDA_ERROR_OUT_OF_MEMORY, "%zu more bytes exceed the pool's %llu", size, p->limit);
  if (p->space == DEVICE_MEMORY) TRY(check_limit(p->device, size));
  size_t padded = round_up(size, ALIGNMENT);
  Lane *lane = *lane_link(p, s->id);
  Range *pending = lane ? range_fit(lane->blocks, padded) : NULL;
  if (!pending && !range_fit(p->idle, padded) && !grow(p, padded))
    return fail(CUDA_ERROR_OUT_OF_MEMORY, "no room for %zu bytes", size);
  Block *block = NEW(Block);
  if (pending) {
    block->extent = carve(&lane->blocks, pending, padded);
  } else {
    Range *idle = range_fit(p->idle, padded);
    block->extent = carve(&p->idle, idle, padded);
    if (!idle->size) free(idle);
  }
  Alloc *a = alloc_new(block->extent.base, size, p->space, POOLED, p->device);
  a->pool = p;
  a->detail = block;
  if (pending) {
    submit(s, op_on(run_arrive, a));
    block->arrival = stream_end(s);
  } else {
    alloc_arrive(a);
  }
  alloc_count(a, 1);
  p->blocks++;
  p->used += size;
  p->used_peak = MAX(p->used_peak, p->used);
  *out = a->visible.base;
  return CUDA_SUCCESS;
}

static void release(Alloc *a) {
  Pool *p = a->pool;
  Block *block = a->detail;
  Lane *lane = block->lane;
  if (lane && block->extent.size) range_remove(&lane->blocks, &block->extent);
  if (lane && !--lane->frees) {
    *lane_link(p, lane->stream) = lane->next;
    free(lane);
  }
  alloc_depart(a);
  add_idle(p, block->extent.owner, block->extent.base, block->extent.size);
  free(block);
  free(a);
  p->blocks--;
  pool_collect(p);
}

static void run_release(Op *op, Context *context) {
  (void)context;
  release(op->object);
}

// A free on another stream must be ordered after the allocation by the caller.
static void run_check_order(Op *op, Context *context) {
  (void)context;
  Alloc *a = op->object;
  if (!a->is_resident) violate(0, "%#llx is freed before its stream has allocated it", a->visible.base);
}

void pool_free(Alloc *a, Stream *s) {
  Block *block = a->detail;
  a->pool->used -= a->visible.size;
  if (!s) {
    await(block->arrival);
    release(a);
    return;
  }
  Lane **link = lane_link(a->pool, s->id);
  if (!*link) {
    *link = NEW(Lane);
    (*link)->stream = s->id;
  }
  block->lane = *link;
  block->lane->frees++;
  range_insert(&block->lane->blocks, &block->extent);
  if (!reached(block->arrival) && block->arrival.stream != s) submit(s, op_on(run_check_order, a));
  Op *op = op_on(run_release, a);
  op->after = block->arrival;
  submit(s, op);
}

size_t pool_file_offset(const Alloc *a) {
  const Chunk *chunk = ((Block *)a->detail)->extent.owner;
  return chunk->file_offset + (a->visible.base - chunk->region->base);
}
