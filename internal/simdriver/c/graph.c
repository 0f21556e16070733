// Graphs, their executables, and the user objects that both keep alive.
#include "sim.h"

typedef struct {
  CUuserObject handle;
  CUhostFn destroy;
  void *data;
  u64 user_references, graph_references;
} UserObject;

typedef struct {
  UserObject **items;
  size_t count;
} Retained;

// The nodes are shared with the executables, and live as long as any of them.
struct Graph {
  int references, executables;
  Op **nodes;
  size_t node_count;
  bool has_memory_nodes;
  Retained objects;
};

// What an executable does. An update replaces it, and the launches in flight keep the old.
typedef struct {
  Graph *graph;
  int references; // the executable, and each launch in flight
  Retained objects;
} Contents;

typedef struct {
  Contents *contents;
  bool auto_free;
  Mark last_launch;
} Exec;

static void collect(UserObject *o) {
  if (o->user_references || o->graph_references) return;
  run_on_driver_thread(o->destroy, o->data);
  handle_close(USER_OBJECT, o->handle);
  free(o);
}

static void retain(Retained *list, UserObject *o) {
  APPEND(list->items, list->count) = o;
  o->graph_references++;
}

static void release_all(Retained *list) {
  for (size_t i = 0; i < list->count; i++) {
    list->items[i]->graph_references--;
    collect(list->items[i]);
  }
  free(list->items);
}

Graph *graph_new(void) {
  Graph *g = NEW(Graph);
  g->references = 1;
  return g;
}

void graph_add(Graph *g, Op *op) {
  op->replayed = true;
  g->has_memory_nodes |= is_memory_node(op);
  APPEND(g->nodes, g->node_count) = op;
}

static void graph_release(Graph *g) {
  if (--g->references) return;
  for (size_t i = 0; i < g->node_count; i++) {
    if (is_memory_node(g->nodes[i])) memory_node_drop(g->nodes[i]);
    op_free(g->nodes[i]);
  }
  free(g->nodes);
  free(g);
}

void graph_destroy(CUgraph handle, Graph *g) {
  handle_close(GRAPH, handle);
  release_all(&g->objects);
  graph_release(g);
}

static Contents *contents_of(Graph *g) {
  Contents *c = NEW(Contents);
  *c = (Contents){.graph = g, .references = 1};
  for (size_t i = 0; i < g->objects.count; i++) retain(&c->objects, g->objects.items[i]);
  g->references++;
  g->executables++;
  return c;
}

static void contents_release(Contents *c) {
  if (--c->references) return;
  release_all(&c->objects);
  graph_release(c->graph);
  free(c);
}

static CUresult check_not_being_captured(const Graph *g) {
  return is_being_captured(g) ? violate(CUDA_ERROR_ILLEGAL_STATE, "the graph is still being captured") : CUDA_SUCCESS;
}

API cuGraphDestroy(CUgraph handle) {
  ENTER_WITH_EFFECT(RELEASES, cuGraphDestroy(handle));
  FIND(Graph, g, GRAPH, handle);
  TRY(check_not_being_captured(g));
  graph_destroy(handle, g);
  return CUDA_SUCCESS;
}

API cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph handle, u64 flags) {
  ENTER();
  CURRENT(c);
  FIND(Graph, g, GRAPH, handle);
  TRY(check_not_being_captured(g));
  REQUIRE(out && !(flags & ~(u64)(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)));
  if (g->has_memory_nodes && g->executables)
    return fail(CUDA_ERROR_NOT_SUPPORTED, "a graph that allocates or frees has one executable at a time");
  Exec *e = NEW(Exec);
  *e = (Exec){.contents = contents_of(g), .auto_free = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH};
  *out = handle_open(EXEC, e);
  return CUDA_SUCCESS;
}

API cuGraphExecDestroy(CUgraphExec handle) {
  ENTER_WITH_EFFECT(RELEASES, cuGraphExecDestroy(handle));
  FIND(Exec, e, EXEC, handle);
  handle_close(EXEC, handle);
  e->contents->graph->executables--;
  contents_release(e->contents);
  free(e);
  return CUDA_SUCCESS;
}

API cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
  ENTER();
  FIND(Graph, g, GRAPH, handle);
  REQUIRE(count);
  *count = nodes ? MIN(*count, g->node_count) : g->node_count;
  for (size_t i = 0; nodes && i < *count; i++) nodes[i] = (CUgraphNode)g->nodes[i];
  return CUDA_SUCCESS;
}

// Only kernels are told from the rest.
API cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  ENTER();
  REQUIRE(node && type);
  *type = ((const Op *)node)->kernel ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_EMPTY;
  return CUDA_SUCCESS;
}

API cuGraphKernelNodeGetAttribute(CUgraphNode node, CUlaunchAttributeID attribute, CUlaunchAttributeValue *value) {
  ENTER();
  const Op *op = (const Op *)node;
  REQUIRE(op && op->kernel && value && attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  memcpy(&value->clusterDim, op->launch.cluster, sizeof op->launch.cluster);
  return CUDA_SUCCESS;
}

// Nodes are compared in the order of their capture, which stands in for the topology.
static CUgraphExecUpdateResult compare(const Graph *a, const Graph *b) {
  if (a->node_count != b->node_count) return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  if (a->has_memory_nodes || b->has_memory_nodes) return CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED;
  for (size_t i = 0; i < a->node_count; i++) {
    const Op *x = a->nodes[i], *y = b->nodes[i];
    if (x->run != y->run) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (x->kernel && x->launch.cooperative != y->launch.cooperative) return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

API cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
  ENTER();
  FIND(Exec, e, EXEC, handle);
  FIND(Graph, g, GRAPH, graph);
  TRY(check_not_being_captured(g));
  REQUIRE(info);
  *info = (CUgraphExecUpdateResultInfo){.result = compare(e->contents->graph, g)};
  if (info->result) return fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph has another shape");
  for (size_t i = 0; i < g->node_count; i++) {
    const Op *x = e->contents->graph->nodes[i], *y = g->nodes[i];
    if (x->kernel && memcmp(x->launch.cluster, y->launch.cluster, sizeof x->launch.cluster))
      return violate(CUDA_ERROR_INVALID_VALUE, "an update changes a kernel's cluster, which a real driver can ignore in silence");
  }
  Contents *old = e->contents;
  e->contents = contents_of(g);
  old->graph->executables--;
  contents_release(old);
  return CUDA_SUCCESS;
}

static void run_launch_end(Op *op, Context *context) {
  (void)context;
  contents_release(op->object);
}

API cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  ENTER();
  FIND(Exec, e, EXEC, handle);
  WORK_ON(s, stream);
  TRY(refuse_capturing(s));
  Graph *g = e->contents->graph;
  for (size_t i = 0; i < g->node_count; i++) {
    const Op *node = g->nodes[i];
    if (node->kernel && kernel_unloaded(node->kernel))
      return violate(CUDA_ERROR_INVALID_HANDLE, "the graph launches a kernel of an unloaded module");
    if (is_memory_node(node)) TRY(memory_node_check(node, g, e->auto_free));
  }
  submit_wait(s, e->last_launch);
  for (size_t i = 0; i < g->node_count; i++) {
    if (is_memory_node(g->nodes[i])) memory_node_launch(g->nodes[i]);
    submit(s, op_clone(g->nodes[i]));
  }
  e->contents->references++;
  submit(s, op_on(run_launch_end, e->contents));
  e->last_launch = stream_end(s);
  return CUDA_SUCCESS;
}

API cuUserObjectCreate(CUuserObject *out, void *data, CUhostFn destroy, unsigned references, unsigned flags) {
  ENTER();
  REQUIRE(out && destroy && references && references <= INT32_MAX && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  UserObject *o = NEW(UserObject);
  *o = (UserObject){.destroy = destroy, .data = data, .user_references = references};
  *out = o->handle = handle_open(USER_OBJECT, o);
  return CUDA_SUCCESS;
}

static CUresult give_up(UserObject *o, unsigned count) {
  if (count > o->user_references)
    return violate(CUDA_ERROR_INVALID_VALUE, "gives up %u references and owns %llu", count, o->user_references);
  o->user_references -= count;
  return CUDA_SUCCESS;
}

API cuUserObjectRelease(CUuserObject handle, unsigned count) {
  ENTER();
  FIND(UserObject, o, USER_OBJECT, handle);
  REQUIRE(count && count <= INT32_MAX);
  TRY(give_up(o, count));
  collect(o);
  return CUDA_SUCCESS;
}

API cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  ENTER();
  FIND(Graph, g, GRAPH, graph);
  FIND(UserObject, o, USER_OBJECT, handle);
  REQUIRE(count && count <= INT32_MAX && flags <= CU_GRAPH_USER_OBJECT_MOVE);
  if (flags) TRY(give_up(o, count));
  // A graph lets go of all its references together, so one stands for them all.
  retain(&g->objects, o);
  return CUDA_SUCCESS;
}
