// Executes a kernel: block after block, and in a block each thread in turn up to its next barrier.
#include "ptx.h"

#include <math.h>

// Generic addresses of shared and local memory, in a part of the address space that no host uses.
#define SHARED_WINDOW 0xF100000000000000ull
#define LOCAL_WINDOW 0xF200000000000000ull
#define WINDOW_MASK 0xFF00000000000000ull
#define STEPS_PER_PAUSE (1 << 16) // a step is a jump or the turn of a thread
#define DONE SIZE_MAX

typedef struct {
  Op *op;
  Context *context;
  unsigned char *shared, *local;
  size_t shared_bytes;
  const Alloc *recent[2];
  unsigned steps;
} Launch;

static u64 fit(u64 value, Type t) {
  int spare = 64 - t.bits;
  return t.kind == 's' ? (u64)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

static double to_real(u64 bits, Type t) {
  union { u64 bits; float f; double d; } v = {bits};
  return t.bits == 32 ? v.f : v.d;
}

static u64 from_real(double value, Type t) {
  union { u64 bits; float f; double d; } v = {0};
  if (t.bits == 32) v.f = (float)value;
  else v.d = value;
  return v.bits;
}

// Lets other calls in, so that a long or spinning kernel holds up only its own stream.
static void pause_kernel(Launch *l) {
  pause_unlocked();
  l->recent[0] = l->recent[1] = NULL;
}

static void *fault(Launch *l, CUresult code) {
  l->context->sticky = code;
  return NULL;
}

static void *within(Launch *l, unsigned char *memory, size_t limit, u64 offset, size_t size) {
  return offset < limit && size <= limit - offset ? memory + offset : fault(l, CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void *locate(Launch *l, StateSpace space, u64 address, size_t size, bool writes) {
  if (space == IN_GENERIC && (address & WINDOW_MASK) == SHARED_WINDOW) space = IN_SHARED;
  if (space == IN_GENERIC && (address & WINDOW_MASK) == LOCAL_WINDOW) space = IN_LOCAL;
  if (address & (size - 1)) return fault(l, CUDA_ERROR_MISALIGNED_ADDRESS);
  if (space == IN_PARAM) return within(l, l->op->data, l->op->data_size, address, size);
  if (space == IN_SHARED) return within(l, l->shared, l->shared_bytes, (uint32_t)address, size);
  if (space == IN_LOCAL) return within(l, l->local, l->op->kernel->local_bytes, (uint32_t)address, size);
  const Alloc *a = l->recent[writes];
  if (a && range_holds(&a->resident, address, size)) return at(address);
  CUmemAccess_flags needed = writes ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
  a = alloc_resident(address);
  if (!a || !range_holds(&a->resident, address, size) || alloc_access(a, l->context->device) < needed)
    return fault(l, CUDA_ERROR_ILLEGAL_ADDRESS);
  l->recent[writes] = a;
  return at(address);
}

static u64 real_arithmetic(Opcode opcode, Type t, double a, double b, double c) {
  switch (opcode) {
  case OP_add: return from_real(a + b, t);
  case OP_sub: return from_real(a - b, t);
  case OP_mul: return from_real(a * b, t);
  case OP_div: return from_real(a / b, t);
  case OP_min: return from_real(a == b && signbit(a) ? a : a == b ? b : fmin(a, b), t); // -0 is below 0
  case OP_max: return from_real(a == b && signbit(a) ? b : a == b ? a : fmax(a, b), t);
  case OP_neg: return from_real(-a, t);
  case OP_abs: return from_real(fabs(a), t);
  case OP_sqrt: return from_real(sqrt(a), t);
  case OP_rcp: return from_real(1 / a, t);
  case OP_copysign: return from_real(copysign(b, a), t);
  case OP_mad: case OP_fma: return from_real(t.bits == 32 ? fmaf(a, b, c) : fma(a, b, c), t);
  default: return from_real(NAN, t);
  }
}

static u64 arithmetic(Opcode opcode, Type t, Half half, u64 a, u64 b, u64 c) {
  if (opcode == OP_mov) return a;
  if (t.kind == 'f') return real_arithmetic(opcode, t, to_real(a, t), to_real(b, t), to_real(c, t));
  unsigned shift = MIN((uint32_t)b, t.bits);
  a = fit(a, t), b = fit(b, t);
  __int128 x = t.kind == 's' ? (__int128)(int64_t)a : (__int128)a, y = t.kind == 's' ? (__int128)(int64_t)b : (__int128)b;
  switch (opcode) {
  case OP_add: return a + b;
  case OP_sub: return a - b;
  case OP_mul: case OP_mad: return (half == HIGH ? (u64)((unsigned __int128)x * y >> t.bits) : a * b) + c;
  case OP_div: return y ? (u64)(x / y) : ~0ull;
  case OP_rem: return y ? (u64)(x % y) : ~0ull;
  case OP_min: return MIN(x, y);
  case OP_max: return MAX(x, y);
  case OP_neg: return -a;
  case OP_abs: return x < 0 ? -a : a;
  case OP_and: return a & b;
  case OP_or: return a | b;
  case OP_xor: return a ^ b;
  case OP_not: return fit(~a, t);
  case OP_shl: return (unsigned __int128)a << shift;
  case OP_shr: return x >> shift;
  default: return 0;
  }
}

static u64 on_bits(const Instruction *in, u64 a, u64 b, u64 c, u64 d) {
  unsigned bits = in->type.bits;
  u64 result = 0, pair = (u64)(uint32_t)b << 32 | (uint32_t)a;
  a = fit(a, (Type){'b', bits});
  switch (in->opcode) {
  case OP_popc: return __builtin_popcountll(a);
  case OP_clz: return a ? __builtin_clzll(a) - (64 - bits) : bits;
  case OP_brev:
    for (unsigned i = 0; i < bits; i++) result = result << 1 | (a >> i & 1);
    return result;
  case OP_bfe: {
    unsigned from = MIN(b & 255, bits - (in->type.kind == 's')), length = MIN(c & 255, bits - from);
    return length ? fit(a >> from, (Type){in->type.kind, length}) : 0;
  }
  case OP_bfi:
    for (unsigned i = 0, to = c & 255; i < (d & 255) && to < bits; i++, to++) b = (b & ~(1ull << to)) | (a >> i & 1) << to;
    return b;
  case OP_prmt:
    for (unsigned i = 0; i < 4; i++, c >>= 4) {
      u64 byte = pair >> 8 * (c & 7) & 255;
      result |= (c & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
    }
    return result;
  default:
    c = in->wraps ? c & 31 : MIN((uint32_t)c, 32);
    return in->leftwards ? pair << c >> 32 : pair >> c;
  }
}

static bool compare(Comparison comparison, Type t, u64 a, u64 b) {
  bool less, equal, unordered = false;
  if (t.kind == 'f') {
    double x = to_real(a, t), y = to_real(b, t);
    less = x < y, equal = x == y, unordered = isunordered(x, y);
  } else {
    a = fit(a, t), b = fit(b, t);
    less = t.kind == 's' ? (int64_t)a < (int64_t)b : a < b, equal = a == b;
  }
  if (unordered) return comparison == IS_nan || (comparison >= IS_equ && comparison <= IS_geu);
  switch (comparison) {
  case IS_eq: case IS_equ: return equal;
  case IS_ne: case IS_neu: return !equal;
  case IS_lt: case IS_ltu: case IS_lo: return less;
  case IS_le: case IS_leu: case IS_ls: return less || equal;
  case IS_gt: case IS_gtu: case IS_hi: return !less && !equal;
  case IS_ge: case IS_geu: case IS_hs: return !less;
  default: return comparison == IS_num;
  }
}

static u64 convert(const Instruction *in, u64 value) {
  Type to = in->type, from = in->source;
  if (from.kind != 'f') {
    value = fit(value, from);
    if (to.kind != 'f') return fit(value, to);
    if (to.bits == 32) return from_real(from.kind == 's' ? (float)(int64_t)value : (float)value, to); // rounded once
    return from_real(from.kind == 's' ? (double)(int64_t)value : (double)value, to);
  }
  double x = to_real(value, from);
  if (in->rounding) x = in->rounding == 'n' ? nearbyint(x) : in->rounding == 'z' ? trunc(x) : in->rounding == 'm' ? floor(x) : ceil(x);
  if (to.kind == 'f') return from_real(x, to);
  if (x != x) return 0;
  __int128 top = (__int128)1 << (to.bits - (to.kind == 's')), whole = (__int128)fmax(-0x1p64, fmin(0x1p64, x));
  return MAX(to.kind == 's' ? -top : 0, MIN(top - 1, whole));
}

static u64 read_memory(const void *memory, Type t) {
  switch (t.bits) {
  case 64: return *(const uint64_t *)memory;
  case 32: return fit(*(const uint32_t *)memory, t);
  case 16: return fit(*(const uint16_t *)memory, t);
  default: return fit(*(const uint8_t *)memory, t);
  }
}

#define ARG(i) (r[in->args[i].reg] + in->args[i].constant)
#define RESULT(i) r[in->args[i].reg]

static bool access_memory(Launch *l, const Instruction *in, u64 *r) {
  size_t size = (in->type.bits + 7) / 8;
  unsigned address = in->opcode == OP_ld ? in->lanes : in->opcode == OP_atom;
  char *memory = locate(l, in->space, ARG(address), size * in->lanes, in->opcode != OP_ld);
  for (unsigned i = 0; memory && i < in->lanes; i++, memory += size) {
    if (in->opcode == OP_ld) {
      RESULT(i) = read_memory(memory, in->type);
    } else if (in->opcode == OP_st) {
      memcpy(memory, &(u64){ARG(1 + i)}, size);
    } else {
      u64 old = read_memory(memory, in->type), operand = ARG(address + 1);
      memcpy(memory, &(u64){in->atomic == OP_mov ? operand : arithmetic(in->atomic, in->type, LOW, old, operand, 0)}, size);
      if (in->opcode == OP_atom) RESULT(0) = old;
    }
  }
  return memory;
}

// Splits a register into its lanes, or joins them.
static void move_lanes(const Instruction *in, u64 *r) {
  Type lane = {'b', in->type.bits / in->lanes};
  u64 whole = in->unpacks ? ARG(in->lanes) : 0;
  for (unsigned i = 0; i < in->lanes; i++) {
    if (in->unpacks) RESULT(i) = fit(whole >> i * lane.bits, lane);
    else whole |= fit(ARG(1 + i), lane) << i * lane.bits;
  }
  if (!in->unpacks) RESULT(0) = whole;
}

// Returns where the thread resumes after a barrier, or DONE.
static size_t run_thread(Launch *l, u64 *r, size_t pc) {
  const Kernel *k = l->op->kernel;
  while (pc < k->length) {
    const Instruction *in = &k->code[pc++];
    if (in->guard && (r[in->guard] & 1) == in->negated) continue;
    switch (in->opcode) {
    case OP_mov:
      if (in->args[1].reg == R_CLOCK) r[R_CLOCK] = (u64)(now_ms() * 1e6);
      if (in->lanes > 1) move_lanes(in, r);
      else RESULT(0) = ARG(1);
      break;
    case OP_cvta: {
      u64 window = in->space == IN_SHARED ? SHARED_WINDOW : in->space == IN_LOCAL ? LOCAL_WINDOW : 0;
      RESULT(0) = in->to_space ? ARG(1) - window : ARG(1) + window;
      break;
    }
    case OP_cvt: RESULT(0) = convert(in, ARG(1)); break;
    case OP_setp: RESULT(0) = compare(in->comparison, in->type, ARG(1), ARG(2)); break;
    case OP_selp: RESULT(0) = ARG(3) & 1 ? ARG(1) : ARG(2); break;
    case OP_popc: case OP_clz: case OP_brev: case OP_bfe: case OP_bfi: case OP_prmt: case OP_shf:
      RESULT(0) = on_bits(in, ARG(1), ARG(2), ARG(3), ARG(4));
      break;
    case OP_ld: case OP_st: case OP_atom: case OP_red:
      if (!access_memory(l, in, r)) return DONE;
      break;
    case OP_bra:
      pc = in->args[0].constant;
      if (++l->steps % STEPS_PER_PAUSE == 0) pause_kernel(l);
      if (l->context->sticky) return DONE;
      break;
    case OP_nanosleep: pause_kernel(l); break;
    case OP_membar: case OP_fence: break;
    case OP_bar: case OP_barrier: return pc;
    case OP_trap: fault(l, CUDA_ERROR_LAUNCH_FAILED); return DONE;
    case OP_ret: case OP_exit: return DONE;
    default:
      if (in->keeps_nan && compare(IS_nan, in->type, ARG(1), ARG(2))) RESULT(0) = from_real(NAN, in->type);
      else RESULT(0) = arithmetic(in->opcode, in->type, in->half, ARG(1), ARG(2), ARG(3));
    }
  }
  return DONE;
}

static void set_coordinates(u64 *r, u64 index, const unsigned *size) {
  r[0] = index % size[0];
  r[1] = index / size[0] % size[1];
  r[2] = index / size[0] / size[1];
}

void interpret(Op *op, Context *context) {
  const Kernel *k = op->kernel;
  const unsigned *grid = op->launch.grid, *block = op->launch.block;
  size_t threads = block[0] * block[1] * block[2], local_bytes = round_up(k->local_bytes, 16);
  Launch l = {.op = op, .context = context};
  l.shared_bytes = op->launch.shared ? dynamic_shared_offset(k) + op->launch.shared : k->shared_bytes;
  l.shared = zeroed(l.shared_bytes);
  unsigned char *locals = zeroed(threads * local_bytes);
  u64 *registers = zeroed(threads * k->registers * sizeof(u64));
  size_t *resume = zeroed(threads * sizeof(size_t));
  for (size_t t = 0; t < threads; t++) {
    u64 *r = registers + t * k->registers;
    set_coordinates(r + R_TID, t, block);
    for (int i = 0; i < 3; i++) r[R_NTID + i] = block[i], r[R_NCTAID + i] = grid[i];
  }
  for (u64 b = 0; b < (u64)grid[0] * grid[1] * grid[2] && !context->sticky; b++) {
    u64 place[3];
    set_coordinates(place, b, grid);
    memset(l.shared, FRESH_BYTE, l.shared_bytes);
    memset(resume, 0, threads * sizeof *resume);
    for (size_t running = threads; running && !context->sticky;)
      for (size_t t = 0; t < threads && !context->sticky; t++) {
        if (resume[t] == DONE) continue;
        u64 *r = registers + t * k->registers;
        memcpy(r + R_CTAID, place, sizeof place);
        l.local = locals + t * local_bytes;
        running -= (resume[t] = run_thread(&l, r, resume[t])) == DONE;
        if (++l.steps % STEPS_PER_PAUSE == 0) pause_kernel(&l);
      }
  }
  free(l.shared);
  free(locals);
  free(registers);
  free(resume);
}
