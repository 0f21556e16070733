// Kernels as ptx_parse.c reads them and ptx_run.c executes them.
#ifndef PTX_H
#define PTX_H

#include "sim.h"

// Those before bra have a type.
#define OPCODES(X)                                                                                                 \
  X(mov) X(cvta) X(cvt) X(ld) X(st) X(atom) X(red) X(add) X(sub) X(mul) X(mad) X(fma) X(div) X(rem) X(min) X(max)    \
  X(neg) X(abs) X(sqrt) X(rcp) X(copysign) X(and) X(or) X(xor) X(not) X(shl) X(shr) X(popc) X(clz) X(brev) X(bfe)    \
  X(bfi) X(prmt) X(shf) X(setp) X(selp) X(bra) X(ret) X(exit) X(trap) X(bar) X(barrier) X(membar) X(fence) X(nanosleep)
#define COMPARISONS(X) \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(lo) X(ls) X(hi) X(hs) X(num) X(nan)

#define AS_OPCODE(name) OP_##name,
#define AS_COMPARISON(name) IS_##name,
typedef enum { OPCODES(AS_OPCODE) } Opcode;
typedef enum { COMPARISONS(AS_COMPARISON) } Comparison;

typedef enum { IN_GENERIC, IN_GLOBAL, IN_PARAM, IN_SHARED, IN_LOCAL } StateSpace;
typedef enum { LOW, HIGH, WIDE } Half;

// The first registers of every thread. Those from R_TID to R_NCTAID come as x, y and z.
enum { R_ZERO, R_TID, R_NTID = R_TID + 3, R_CTAID = R_NTID + 3, R_NCTAID = R_CTAID + 3, R_CLOCK = R_NCTAID + 3, R_FIRST_FREE };

typedef struct {
  char kind; // 'b', 'u', 's' or 'f'; a predicate is one bit of 'b'
  unsigned char bits;
} Type;

// Every operand is a register plus a constant: a plain constant uses R_ZERO, and a plain register adds 0.
typedef struct {
  unsigned reg;
  u64 constant;
} Arg;

typedef struct {
  Opcode opcode, atomic;
  Type type, source;
  StateSpace space;
  Comparison comparison;
  Half half;
  char rounding; // to an integer: 'n', 'z', 'm', 'p' or 0
  bool to_space, negated, keeps_nan, leftwards, wraps;
  bool unpacks; // a mov with lanes that has them as its results
  unsigned guard, lanes;
  Arg args[5];
} Instruction;

typedef struct {
  size_t offset, size;
} Param;

struct Kernel {
  char *name;
  char *unsupported; // why the interpreter cannot run it, or null
  struct Module *module;
  CUfunction handle;
  Param *params;
  Instruction *code;
  size_t param_count, length, registers;
  size_t param_bytes, shared_bytes, local_bytes;
  int max_threads, max_dynamic_shared, carveout, large_clusters;
};

typedef struct {
  char *name;
  Alloc *alloc;
} Variable;

typedef struct {
  Kernel *kernels;
  Variable *variables;
  size_t count, variable_count;
  int ptx_version, target;
  char error[200];
} Program;

// Dynamic shared memory starts here, after the static variables.
static inline size_t dynamic_shared_offset(const Kernel *k) { return round_up(k->shared_bytes, 16); }

bool ptx_parse(const char *text, Program *out);
void ptx_free(Program *program);
CUresult cubin_parse(const void *image, int device, Program *out);
// Returns null if there is no room. The rest of the variable is zero.
Alloc *add_variable(Program *program, const char *name, size_t size, const void *initial, size_t initial_size);
CUresult find_variable(const Program *program, const char *name, CUdeviceptr *address, size_t *size);
void free_variables(Program *program);
void interpret(Op *op, Context *context);
void run_kernel(Op *op, Context *context);

#endif
