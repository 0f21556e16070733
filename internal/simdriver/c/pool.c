// Memory pools: their creation, attributes and access, and the stream-ordered calls.
#include "sim.h"

Pool *pools;

// The real driver hands a destroyed pool's peer access on to the next pool with the same handle.
static struct {
  CUmemoryPool handle;
  int device;
  unsigned char access[DEVICES];
} shared_with_peer;

static CUresult check_props(const CUmemPoolProps *props) {
  CUmemLocation where = props->location;
  bool managed = props->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
  REQUIRE(props->allocType == CU_MEM_ALLOCATION_TYPE_PINNED || (managed && version >= 13000));
  int device = where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : 0;
  REQUIRE(device >= 0 && device < device_count);
  TRY(require_feature(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
  switch (where.type) {
  case CU_MEM_LOCATION_TYPE_DEVICE: break;
  case CU_MEM_LOCATION_TYPE_HOST_NUMA:
    REQUIRE(version >= 12020 && where.id == 0);
    if (!managed) TRY(require_feature(device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED));
    break;
  case CU_MEM_LOCATION_TYPE_HOST:
    REQUIRE(version >= 13000 && !props->handleTypes);
    if (!managed) TRY(require_feature(device, CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED));
    break;
  default: REQUIRE(managed && where.type == CU_MEM_LOCATION_TYPE_NONE);
  }
  if (managed) {
    REQUIRE(!props->handleTypes && !props->maxSize);
    for (int d = 0; d < device_count; d++) TRY(require_feature(d, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS));
  }
  if (props->handleTypes & ~device_attribute(device, CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES))
    return fail(CUDA_ERROR_NOT_SUPPORTED, "handle types %#x are not supported", props->handleTypes);
  REQUIRE(!props->win32SecurityAttributes);
  return CUDA_SUCCESS;
}

Pool *pool_new(const CUmemPoolProps *props) {
  Pool *p = NEW(Pool);
  bool on_device = props->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  *p = (Pool){.props = *props, .device = on_device ? props->location.id : 0, .reuse = {1, 1, 1}, .file = -1, .next = pools};
  p->space = props->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED ? MANAGED_MEMORY : on_device ? DEVICE_MEMORY : HOST_MEMORY;
  p->limit = p->space == DEVICE_MEMORY ? CAPACITY : HOST_CAPACITY;
  if (version >= 12020 && props->maxSize) p->limit = round_up(MIN(p->limit, props->maxSize), GRANULE);
  p->handle = handle_open(POOL, p);
  bool inherits = p->handle == shared_with_peer.handle && p->device == shared_with_peer.device;
  for (int d = 0; d < DEVICES; d++)
    if (p->space == MANAGED_MEMORY || (p->space == DEVICE_MEMORY && (d == p->device || (inherits && shared_with_peer.access[d]))))
      p->access[d] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  if (p->handle == shared_with_peer.handle) shared_with_peer.handle = NULL;
  return pools = p;
}

// A destroyed pool lasts until its last block is gone.
void pool_collect(Pool *p) {
  if (!p->destroyed || p->blocks) return;
  pool_trim(p, 0);
  Pool **link = &pools;
  while (*link != p) link = &(*link)->next;
  *link = p->next;
  file_close(p->file);
  free(p);
}

static void destroy(Pool *p) {
  for (int d = 0; d < device_count; d++) {
    if (p->space != DEVICE_MEMORY || d == p->device || !p->access[d]) continue;
    memcpy(shared_with_peer.access, p->access, sizeof p->access);
    shared_with_peer.handle = p->handle;
    shared_with_peer.device = p->device;
  }
  handle_close(POOL, p->handle);
  p->handle = NULL;
  p->destroyed = true;
  pool_collect(p);
}

bool pool_exists(CUmemoryPool handle) {
  Pool *p = pools;
  while (p && p->handle != handle) p = p->next;
  return p;
}

void pools_release_excess(void) {
  for (Pool *p = pools; p; p = p->next) pool_trim(p, p->threshold);
}

// Gives a device's default pool the state that it starts with.
void pools_reset(int device) {
  for (Pool *p = pools; p; p = p->next) {
    if (!p->is_default || p->space != DEVICE_MEMORY || p->device != device) continue;
    pool_trim(p, p->threshold = 0);
    p->reserved_peak = p->reserved;
    p->used_peak = p->used;
    for (size_t i = 0; i < LENGTH(p->reuse); i++) p->reuse[i] = 1;
    for (int d = 0; d < device_count; d++) p->access[d] = d == device ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0;
  }
}

static CUresult default_pool(CUmemLocation where, CUmemAllocationType type, CUmemoryPool *out) {
  REQUIRE(out);
  if (where.type == CU_MEM_LOCATION_TYPE_HOST || where.type == CU_MEM_LOCATION_TYPE_NONE) where.id = 0;
  CUmemPoolProps props = {.allocType = type, .location = where};
  TRY(check_props(&props));
  Pool *p = pools;
  while (p && !(p->is_default && p->props.allocType == type && !memcmp(&p->props.location, &where, sizeof where))) p = p->next;
  if (!p) {
    shared_with_peer.handle = NULL;
    p = pool_new(&props);
    p->is_default = true;
    live[POOL]--;
  }
  *out = p->handle;
  return CUDA_SUCCESS;
}

static CUresult device_pool(CUmemoryPool *out, CUdevice device) {
  TRY(check_device(device));
  return default_pool((CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}, CU_MEM_ALLOCATION_TYPE_PINNED, out);
}

API cuDeviceGetDefaultMemPool(CUmemoryPool *out, CUdevice device) {
  ENTER();
  return device_pool(out, device);
}

// cuDeviceSetMemPool is not simulated, so the current pool is always the default one.
API cuDeviceGetMemPool(CUmemoryPool *out, CUdevice device) {
  ENTER();
  return device_pool(out, device);
}

API cuMemGetDefaultMemPool(CUmemoryPool *out, CUmemLocation *where, CUmemAllocationType type) {
  ENTER_SINCE(13000);
  REQUIRE(where);
  return default_pool(*where, type, out);
}

API cuMemPoolCreate(CUmemoryPool *out, const CUmemPoolProps *props) {
  ENTER();
  REQUIRE(out && props);
  TRY(check_props(props));
  TRY(unsafe_call());
  Pool *p = pool_new(props);
  CUresult result = props->handleTypes ? share_pool(p) : CUDA_SUCCESS;
  if (result) destroy(p);
  else *out = p->handle;
  return result;
}

API cuMemPoolDestroy(CUmemoryPool handle) {
  ENTER_WITH_EFFECT(RELEASES, cuMemPoolDestroy(handle));
  FIND(Pool, p, POOL, handle);
  REQUIRE(!p->is_default);
  TRY(unsafe_call());
  if (contexts[p->device].visiting_pools) violate(0, "another thread is waiting for an event, which crashes the 13.0 driver");
  destroy(p);
  return CUDA_SUCCESS;
}

static CUresult find_own(CUmemoryPool handle, Pool **out) {
  TRY(handle_find(POOL, handle, out));
  return (*out)->imported ? fail(CUDA_ERROR_INVALID_VALUE, "the pool is imported") : CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute) {
  return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES && attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

API cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *out) {
  ENTER();
  Pool *p;
  TRY(find_own(handle, &p));
  REQUIRE(out && (attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH || version >= 13020));
  TRY(unsafe_call());
  switch (attribute) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *(u64 *)out = p->threshold; break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: *(u64 *)out = MIN(p->reserved, p->limit); break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: *(u64 *)out = MIN(p->reserved_peak, p->limit); break;
  case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *(u64 *)out = p->used; break;
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH: *(u64 *)out = p->used_peak; break;
  case CU_MEMPOOL_ATTR_ALLOCATION_TYPE: *(int *)out = p->props.allocType; break;
  case CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES: *(int *)out = p->props.handleTypes; break;
  case CU_MEMPOOL_ATTR_LOCATION_ID: *(int *)out = p->props.location.id; break;
  case CU_MEMPOOL_ATTR_LOCATION_TYPE: *(int *)out = p->props.location.type; break;
  case CU_MEMPOOL_ATTR_MAX_POOL_SIZE: *(u64 *)out = p->props.maxSize ? p->limit : 0; break;
  case CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED: *(int *)out = 0; break;
  default: REQUIRE(is_reuse_policy(attribute)); *(int *)out = p->reuse[attribute - 1];
  }
  return CUDA_SUCCESS;
}

API cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
  ENTER();
  Pool *p;
  TRY(find_own(handle, &p));
  REQUIRE(value);
  TRY(unsafe_call());
  switch (attribute) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: p->threshold = *(u64 *)value; break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: REQUIRE(*(u64 *)value == 0); p->reserved_peak = p->reserved; break;
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH: REQUIRE(*(u64 *)value == 0); p->used_peak = p->used; break;
  default: REQUIRE(is_reuse_policy(attribute)); p->reuse[attribute - 1] = *(int *)value != 0;
  }
  return CUDA_SUCCESS;
}

API cuMemPoolTrimTo(CUmemoryPool handle, size_t keep) {
  ENTER();
  Pool *p;
  TRY(find_own(handle, &p));
  TRY(unsafe_call());
  pool_trim(p, keep);
  return CUDA_SUCCESS;
}

API cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count) {
  ENTER();
  FIND(Pool, p, POOL, handle);
  REQUIRE(grants || !count);
  for (const CUmemAccessDesc *g = grants; g < grants + count; g++) {
    REQUIRE(g->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    TRY(check_device(g->location.id));
    if (g->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) continue;
    REQUIRE(g->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE);
    if (p->space == DEVICE_MEMORY && g->location.id == p->device)
      return fail(CUDA_ERROR_INVALID_DEVICE, "a pool's own device always has access");
  }
  TRY(unsafe_call());
  for (size_t i = 0; i < count; i++) p->access[grants[i].location.id] = grants[i].flags;
  return CUDA_SUCCESS;
}

API cuMemPoolGetAccess(CUmemAccess_flags *out, CUmemoryPool handle, CUmemLocation *where) {
  ENTER();
  FIND(Pool, p, POOL, handle);
  REQUIRE(out && where);
  if (where->type == CU_MEM_LOCATION_TYPE_HOST || where->type == CU_MEM_LOCATION_TYPE_HOST_NUMA) {
    *out = p->space == DEVICE_MEMORY ? CU_MEM_ACCESS_FLAGS_PROT_NONE : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return CUDA_SUCCESS;
  }
  REQUIRE(where->type == CU_MEM_LOCATION_TYPE_DEVICE);
  TRY(check_device(where->id));
  *out = p->access[where->id];
  return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *out, size_t size, CUmemoryPool handle, Stream *s) {
  Pool *p;
  TRY(find_own(handle, &p));
  REQUIRE(out);
  if (!s->capture) TRY(unsafe_call());
  *out = 0;
  if (!size) return CUDA_SUCCESS;
  return s->capture ? graph_allocate(s, p, size, out) : pool_allocate(p, s, size, out);
}

API cuMemAllocFromPoolAsync(CUdeviceptr *out, size_t size, CUmemoryPool handle, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  return allocate(out, size, handle, s);
}

API cuMemAllocAsync(CUdeviceptr *out, size_t size, CUstream stream) {
  ENTER();
  WORK_ON(s, stream);
  CUmemoryPool handle;
  TRY(device_pool(&handle, s->owner.context->device));
  return allocate(out, size, handle, s);
}

API cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER_WITH_EFFECT(RELEASES, cuMemFreeAsync(address, stream));
  WORK_ON(s, stream);
  if (!address) return CUDA_SUCCESS;
  if (!s->capture) TRY(unsafe_call());
  Alloc *a;
  TRY(alloc_to_free(address, &a));
  if (s->capture && a->origin != GRAPH_OWNED) return fail(CUDA_ERROR_INVALID_VALUE, "a capture frees only graph allocations");
  if (a->origin == PLAIN && a->space != DEVICE_MEMORY) return fail(CUDA_ERROR_NOT_SUPPORTED, "this memory is not freed on a stream");
  if (a->origin == POOLED) s->unseen_pool = a->pool->handle;
  return alloc_free(a, s);
}
