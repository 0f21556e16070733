// The stream work of the simulated NCCL. In a collective every rank sends all that it has to every rank, which then takes its part.
#include "nccl.h"

#ifdef __linux__

#include <errno.h>
#include <sys/socket.h>

enum { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16 };
enum { SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE };

#define PLAIN_TYPES(X) \
  X(I8, int8_t) X(U8, uint8_t) X(I32, int32_t) X(U32, uint32_t) X(I64, int64_t) X(U64, uint64_t) X(F16, _Float16) X(F32, float) X(F64, double)

size_t nccl_type_size(int type) {
#define SIZE(name, T) if (type == name) return sizeof(T);
  PLAIN_TYPES(SIZE)
  return type == BF16 ? 2 : 0;
}

typedef union { float value; uint32_t bits; } Single;

static long double element(int type, const void *array, size_t i) {
#define LOAD(name, T) if (type == name) return ((const T *)array)[i];
  PLAIN_TYPES(LOAD)
  return (Single){.bits = (uint32_t)((const uint16_t *)array)[i] << 16}.value;
}

static void set_element(int type, void *array, size_t i, long double value) {
#define STORE(name, T) if (type == name) ((T *)array)[i] = name < F16 ? (T)(__int128)value : (T)value;
  PLAIN_TYPES(STORE)
  if (type == BF16) ((uint16_t *)array)[i] = (Single){.value = (float)value}.bits >> 16;
}

typedef struct {
  int socket;
  bool sending;
  char *next;
  size_t left;
  int peer, round; // its place among those on its socket
} Transfer;

// As in NCCL, the second send to a peer and the second receive from it wait until both of the first have finished.
// The result says whether all have.
static bool transfer(Comm *c, Transfer *all, size_t count) {
  for (size_t i = 0; i < count; i++)
    for (size_t before = 0; before < i; before++) all[i].round += all[before].socket == all[i].socket;
  for (;; pause_unlocked()) {
    if (c->aborted && c->network) return false;
    bool finished = true;
    for (size_t i = 0; i < count; i++) {
      Transfer *t = &all[i];
      bool turn = true;
      for (Transfer *other = all; other < all + count; other++) turn &= other->peer != t->peer || other->round >= t->round || !other->left;
      while (turn && t->left) {
        ssize_t n = t->sending ? send(t->socket, t->next, t->left, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(t->socket, t->next, t->left, MSG_DONTWAIT);
        if (n <= 0 && c->network && (!n || errno != EAGAIN)) c->error = NCCL_REMOTE;
        if (n <= 0) break;
        t->next += n;
        t->left -= n;
      }
      finished &= !t->left;
    }
    if (finished || c->aborted) return finished;
  }
}

static size_t part_size(const Task *t) { return t->count * nccl_type_size(t->type); }
static size_t send_size(const Task *t) { return t->verb == RECV ? 0 : part_size(t) * (t->verb == REDUCE_SCATTER ? t->comm->size : 1); }

static size_t recv_size(const Task *t) {
  if (t->verb == SEND || (t->verb == REDUCE && t->peer != t->comm->rank)) return 0;
  return part_size(t) * (t->verb == ALL_GATHER ? t->comm->size : 1);
}

static bool exists(CUdeviceptr address, size_t size) {
  if (!size || alloc_spans(alloc_resident(address), address, size, alloc_resident)) return true;
  record_violation("a collective used memory that is not allocated");
  return false;
}

static void finish(const Task *t, const char *gathered) {
  const Comm *c = t->comm;
  size_t first = t->verb == REDUCE_SCATTER ? c->rank * t->count : 0;
  if (t->verb == BROADCAST || t->verb == ALL_GATHER) {
    memcpy(at(t->recv), gathered + t->peer * send_size(t), recv_size(t));
    return;
  }
  for (size_t i = 0; i < t->count; i++) {
    long double result = element(t->type, gathered, first + i);
    for (int rank = 1; rank < c->size; rank++) {
      long double x = element(t->type, gathered + rank * send_size(t), first + i);
      result = t->op == PRODUCT ? result * x : t->op == MAXIMUM ? MAX(result, x) : t->op == MINIMUM ? MIN(result, x) : result + x;
    }
    if (t->op == AVERAGE && t->type < F16) { // integers are added in their own type, and divided afterwards
      set_element(t->type, at(t->recv), i, result);
      result = element(t->type, at(t->recv), i);
    }
    set_element(t->type, at(t->recv), i, t->op == AVERAGE ? result / c->size : result);
  }
}

void nccl_run(Op *op, Context *context) {
  (void)context;
  const Task *tasks = (const Task *)op->data;
  size_t count = op->data_size / sizeof *tasks, transfer_count = 0;
  Comm *c = tasks->comm;
  for (size_t i = 0; i < count; i++)
    if (!exists(tasks[i].send, send_size(&tasks[i])) || !exists(tasks[i].recv, recv_size(&tasks[i]))) return;
  Transfer *transfers = NULL;
  char **gathered = zeroed(count * sizeof *gathered);
  for (size_t i = 0; i < count; i++) {
    const Task *t = &tasks[i];
    size_t size = send_size(t);
    int pair = c->size + t->peer;
    if (t->verb == SEND) APPEND(transfers, transfer_count) = (Transfer){c->out[pair], true, at(t->send), size, pair, 0};
    if (t->verb == RECV) APPEND(transfers, transfer_count) = (Transfer){c->in[pair], false, at(t->recv), recv_size(t), pair, 0};
    if (t->verb >= SEND) continue;
    gathered[i] = zeroed(size * c->size);
    for (int rank = 0; rank < c->size; rank++) {
      APPEND(transfers, transfer_count) = (Transfer){c->out[rank], true, at(t->send), size, rank, 0};
      APPEND(transfers, transfer_count) = (Transfer){c->in[rank], false, gathered[i] + rank * size, size, rank, 0};
    }
  }
  c->running++;
  bool finished = transfer(c, transfers, transfer_count);
  c->running--;
  for (size_t i = 0; i < count; i++) {
    if (finished && gathered[i] && recv_size(&tasks[i])) finish(&tasks[i], gathered[i]);
    free(gathered[i]);
  }
  free(gathered);
  free(transfers);
}

#endif
