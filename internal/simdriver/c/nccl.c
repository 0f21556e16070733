// The entry points of the simulated NCCL. As in the real one, a call that does not block returns before its work is on the stream.
#include "nccl.h"

#ifdef __linux__

#include <arpa/inet.h>
#include <stddef.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef union { char bytes[128]; struct { u64 magic; struct sockaddr_in root; }; } Id;
typedef struct { size_t size; unsigned magic, version; int blocking; } Config;

#define NCCL(name, ...)        \
  EXPORT int name(__VA_ARGS__); \
  EXPORT int name(__VA_ARGS__)
#define ENTER_NCCL() ENTER_AS(0, BEFORE_INIT)
#define MISUSE(...) ((int)violate((CUresult)NCCL_USAGE, __VA_ARGS__))

static __thread int depth;
static __thread Task *grouped;
static __thread size_t grouped_count;
static __thread Comm *initializing; // in the open group

NCCL(ncclGetVersion, int *out) {
  const char *chosen = getenv("CUDAGEN_SIM_NCCL_VERSION");
  *out = chosen ? atoi(chosen) : 22809;
  return NCCL_OK;
}

EXPORT const char *ncclGetLastError(Comm *c);
EXPORT const char *ncclGetLastError(Comm *c) { return (void)c, ""; }

// Listens at, or connects to, one of a rank's names. The result is -1 on failure.
static int endpoint(const char *id, const char *purpose, int rank, bool listening) {
  struct sockaddr_un name = {.sun_family = AF_UNIX};
  socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1;
  size += snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "simnccl-%s-%s-%d", id, purpose, rank);
  int s = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listening ? !bind(s, (void *)&name, size) && !listen(s, 4096) : !connect(s, (void *)&name, size)) return s;
  close(s);
  return -1;
}

// The thread behind an ID ends once every rank has told it the group's size, or its socket is shut down.
static void *serve_root(void *listener) {
  unsigned char arrived = 0, size = MAX_RANKS;
  for (int s; arrived < size && (s = accept4((intptr_t)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(s)) arrived += read(s, &size, 1) == 1;
  close((intptr_t)listener);
  return NULL;
}

// Unless NCCL_COMM_ID gives it, an ID is of no use once the process that made it has ended.
NCCL(ncclGetUniqueId, Id *out) {
  ENTER_NCCL();
  *out = (Id){.bytes = {0}};
  out->root = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const char *address = getenv("NCCL_COMM_ID");
  if (address) {
    if (!strchr(address, ':')) return NCCL_ARGUMENT;
    out->root.sin_port = htons(atoi(strrchr(address, ':') + 1));
    return NCCL_OK;
  }
  int s = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  socklen_t size = sizeof out->root;
  pthread_t root;
  if (getrandom(&out->magic, sizeof out->magic, 0) < 0 || bind(s, (void *)&out->root, size) || listen(s, 4096) ||
      getsockname(s, (void *)&out->root, &size) || pthread_create(&root, NULL, serve_root, (void *)(intptr_t)s)) {
    close(s);
    return NCCL_SYSTEM;
  }
  pthread_detach(root);
  return NCCL_OK;
}

static bool tell_root(const Id *id, int size) {
  int s = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool told = !connect(s, (const void *)&id->root, sizeof id->root) && send(s, &(char){size}, 1, MSG_NOSIGNAL) == 1;
  close(s);
  return told;
}

static int progress(Comm *c);

static int conclude(Comm *c) {
  int result = NCCL_IN_PROGRESS;
  while (c->blocking && (result = progress(c)) == NCCL_IN_PROGRESS) pause_unlocked();
  return result;
}

// NCCL_COMM_BLOCKING overrides the configuration, and is read only once.
static bool blocks(const Config *config) {
  static int forced = -2;
  const char *value = getenv("NCCL_COMM_BLOCKING");
  if (forced == -2) forced = value && *value ? atoi(value) : -1;
  return forced == 0 || forced == 1 ? forced : config->blocking;
}

static Comm *comm_new(const char *name, int size, int rank, const Config *config) {
  const char *net = getenv("NCCL_NET");
  Comm *c = NEW(Comm);
  *c = (Comm){.rank = rank, .size = size, .device = thread.stack[thread.depth - 1]->device, .beacon = -1};
  c->blocking = blocks(config);
  c->network = net && !strcmp(net, "Socket");
  snprintf(c->id, sizeof c->id, "%s", name);
  for (int i = 0; i < 2 * size; i++) c->in[i] = c->out[i] = -1;
  if ((c->listener = endpoint(c->id, "join", rank, true)) < 0) c->error = NCCL_SYSTEM;
  return c;
}

NCCL(ncclCommInitRankConfig, Comm **out, int size, Id id, int rank, const Config *config) {
  ENTER_NCCL();
  if (!thread.depth) return MISUSE("no context is current");
  if (size > MAX_RANKS || rank < 0 || rank >= size || config->magic != 0xcafebeef) return NCCL_ARGUMENT;
  char name[32];
  snprintf(name, sizeof name, "%llx-%x", id.magic, id.root.sin_port);
  Comm *c = *out = comm_new(name, size, rank, config);
  if (!getenv("NCCL_COMM_ID") && !tell_root(&id, size)) c->error = NCCL_SYSTEM;
  if (!depth) return conclude(c);
  initializing = c;
  return NCCL_OK;
}

// Only a split into one group with the same ranks is simulated. Its result is written later.
NCCL(ncclCommSplit, Comm *c, int color, int key, Comm **out, const Config *config) {
  ENTER_NCCL();
  if (c->freed || !c->joined || c->waiting_count) return MISUSE("the communicator is not ready");
  if (!thread.depth || color || key != c->rank || !config) return NCCL_ARGUMENT;
  char name[sizeof c->id];
  snprintf(name, sizeof name, "%.48s+%d", c->id, c->splits++);
  *out = NULL;
  c->child = comm_new(name, c->size, c->rank, config);
  c->child_out = out;
  return conclude(c);
}

static void deliver_child(Comm *c) {
  if (c->child) __atomic_store_n(c->child_out, c->child, __ATOMIC_RELEASE);
  c->child = NULL;
}

static bool join(Comm *c) {
  for (int i = 0; i < 2 * c->size; i++)
    if (c->out[i] < 0 && (c->out[i] = endpoint(c->id, "join", i % c->size, false)) >= 0)
      send(c->out[i], &(char){i / c->size * c->size + c->rank}, 1, MSG_NOSIGNAL);
  for (int s; (s = accept4(c->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
    unsigned char place;
    if (read(s, &place, 1) == 1 && place < 2 * c->size) c->in[place] = s;
  }
  for (int i = 0; i < 2 * c->size; i++)
    if (c->in[i] < 0 || c->out[i] < 0) return false;
  return true;
}

// The first collective waits until every rank has called one, and does not notice one that has gone.
static bool connect_ranks(Comm *c) {
  if (c->beacon < 0) c->beacon = endpoint(c->id, "ready", c->rank, true);
  for (int i = 0; i < c->size; i++) {
    char sent;
    if (recv(c->in[i], &sent, 1, MSG_PEEK | MSG_DONTWAIT) == 1) continue;
    int s = endpoint(c->id, "ready", i, false);
    if (s < 0) return false;
    close(s);
  }
  return true;
}

// All the streams of a group call wait for the first, which waits for them.
static int launch(Comm *c) {
  Stream *first;
  TRY(stream_for_work(c->waiting[0].stream, &first));
  for (int pass = 0; pass < 2; pass++) {
    for (size_t i = 0; i < c->waiting_count; i++) {
      Stream *s;
      TRY(stream_for_work(c->waiting[i].stream, &s));
      if (s->owner.context->device != c->device) return MISUSE("the stream is of another device");
      if (s != first) submit_wait(pass ? s : first, stream_end(pass ? first : s));
    }
    if (pass) break;
    Op *op = op_new(nccl_run, c->waiting_count * sizeof(Task));
    memcpy(op->data, c->waiting, op->data_size);
    if (!first->capture) submit_wait(first, c->last);
    submit(first, op);
    if (!first->capture) c->last = stream_end(first);
  }
  return NCCL_OK;
}

static int progress(Comm *c) {
  if (c->error) return c->error;
  if (!c->joined && !(c->joined = join(c))) return NCCL_IN_PROGRESS;
  if (c->child && progress(c->child) == NCCL_IN_PROGRESS) return NCCL_IN_PROGRESS;
  deliver_child(c);
  if (!c->waiting_count) return NCCL_OK;
  if (c->caller != thread.id) return MISUSE("a group call in progress belongs to its thread");
  bool needs_all = false;
  for (size_t i = 0; i < c->waiting_count; i++) needs_all |= c->waiting[i].verb < SEND;
  if (needs_all && !c->connected && !(c->connected = connect_ranks(c))) return NCCL_IN_PROGRESS;
  if (c->polls++ < 2) return NCCL_IN_PROGRESS;
  if (launch(c)) c->error = NCCL_CUDA;
  c->waiting_count = c->polls = 0;
  return c->error;
}

static __thread Comm *started[3 * MAX_RANKS]; // by the thread's last group call, whose parts make progress together

NCCL(ncclCommGetAsyncError, Comm *c, int *out) {
  ENTER_NCCL();
  if (c->freed) return MISUSE("the communicator has been freed");
  for (Comm **other = started; other < started + LENGTH(started) && *other; other++)
    if (*other != c && !(*other)->freed && (*other)->waiting_count && (*other)->caller == thread.id) progress(*other);
  *out = progress(c);
  return NCCL_OK;
}

static int end(Comm *c, bool abort) {
  if (c->freed) return MISUSE("the communicator has been freed");
  if (!abort && (c->waiting_count || c->running || !reached(c->last))) return MISUSE("the communicator has work pending");
  c->freed = c->aborted = true;
  // The real one takes half a second or more, so its caller cannot count on a quick end.
  for (double until = now_ms() + (abort ? 50 : 0); c->running || !reached(c->last) || now_ms() < until;) pause_unlocked();
  for (int i = 0; i < 2 * c->size; i++) {
    close(c->in[i]);
    close(c->out[i]);
    c->in[i] = c->out[i] = -1;
  }
  deliver_child(c);
  if (c->joined) close(c->listener); // the real one too leaves sockets open when a join is aborted
  close(c->beacon);
  free(c->waiting);
  return NCCL_OK;
}

NCCL(ncclCommAbort, Comm *c) {
  ENTER_NCCL();
  return end(c, true);
}

NCCL(ncclCommDestroy, Comm *c) {
  ENTER_NCCL();
  return end(c, false);
}

NCCL(ncclGroupStart, void) {
  ENTER_NCCL();
  depth++;
  return NCCL_OK;
}

static int start_grouped(void) {
  memset(started, 0, sizeof started);
  for (size_t i = 0, comms = 0; i < grouped_count; i++) {
    Comm *c = grouped[i].comm;
    if (!c->waiting_count && comms < LENGTH(started)) started[comms++] = c;
    APPEND(c->waiting, c->waiting_count) = grouped[i];
    c->caller = thread.id;
  }
  free(grouped);
  grouped = NULL;
  grouped_count = 0;
  Comm *joining = initializing;
  initializing = NULL;
  if (joining) return conclude(joining);
  return *started ? conclude(*started) : NCCL_OK;
}

NCCL(ncclGroupEnd, void) {
  ENTER_NCCL();
  if (!depth) return MISUSE("this thread has started no group");
  return --depth ? NCCL_OK : start_grouped();
}

static int add(Task task) {
  Comm *c = task.comm;
  if (c->freed || !c->joined || c->waiting_count) return MISUSE("the communicator is not ready");
  if (!nccl_type_size(task.type) || task.op < 0 || task.op > 4 || task.peer < 0 || task.peer >= c->size) return NCCL_ARGUMENT;
  if (task.count) APPEND(grouped, grouped_count) = task;
  return depth ? NCCL_OK : start_grouped();
}

NCCL(ncclRedOpCreatePreMulSum, void) {
  ENTER_NCCL();
  return MISUSE("operators of the caller's own are not simulated");
}

NCCL(ncclAllReduce, CUdeviceptr send, CUdeviceptr recv, size_t count, int type, int op, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){ALL_REDUCE, send, recv, count, type, op, 0, c, s});
}

NCCL(ncclReduce, CUdeviceptr send, CUdeviceptr recv, size_t count, int type, int op, int root, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){REDUCE, send, recv, count, type, op, root, c, s});
}

NCCL(ncclReduceScatter, CUdeviceptr send, CUdeviceptr recv, size_t count, int type, int op, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){REDUCE_SCATTER, send, recv, count, type, op, 0, c, s});
}

NCCL(ncclBroadcast, CUdeviceptr send, CUdeviceptr recv, size_t count, int type, int root, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){BROADCAST, send, recv, count, type, 0, root, c, s});
}

NCCL(ncclAllGather, CUdeviceptr send, CUdeviceptr recv, size_t count, int type, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){ALL_GATHER, send, recv, count, type, 0, 0, c, s});
}

NCCL(ncclSend, CUdeviceptr send, size_t count, int type, int peer, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){SEND, send, 0, count, type, 0, peer, c, s});
}

NCCL(ncclRecv, CUdeviceptr recv, size_t count, int type, int peer, Comm *c, CUstream s) {
  ENTER_NCCL();
  return add((Task){RECV, 0, recv, count, type, 0, peer, c, s});
}

#endif
