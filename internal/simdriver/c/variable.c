// The variables of modules: device memory that lasts as long as its module.
#include "ptx.h"

Alloc *add_variable(Program *program, const char *name, size_t size, const void *initial, size_t initial_size) {
  Context *c = thread.stack[thread.depth - 1];
  Range *region = size && size <= CAPACITY ? region_map(size, -1, 0) : NULL;
  if (!region) return NULL;
  Alloc *a = alloc_new(region->base, size, DEVICE_MEMORY, MODULE_OWNED, c->device);
  a->region = region;
  a->owner = owned_by(c);
  alloc_arrive(a);
  if (initial_size) memcpy(at(region->base), initial, initial_size);
  APPEND(program->variables, program->variable_count) = (Variable){strdup(name), a};
  return a;
}

void free_variables(Program *program) {
  for (Variable *v = program->variables; v < program->variables + program->variable_count; v++) {
    alloc_hide(v->alloc);
    alloc_depart(v->alloc);
    region_unmap(v->alloc->region);
    free(v->alloc);
    free(v->name);
  }
  free(program->variables);
}

CUresult find_variable(const Program *program, const char *name, CUdeviceptr *address, size_t *size) {
  REQUIRE(name && (address || size));
  for (const Variable *v = program->variables; v < program->variables + program->variable_count; v++) {
    if (strcmp(v->name, name)) continue;
    if (address) *address = v->alloc->visible.base;
    if (size) *size = v->alloc->visible.size;
    return CUDA_SUCCESS;
  }
  return fail(CUDA_ERROR_NOT_FOUND, "the module has no variable of that name");
}
