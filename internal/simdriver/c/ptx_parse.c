// Reads the subset of PTX that ptx_run.c executes. A kernel that goes beyond it is kept without its code, for a
// stand-in to run. What is no PTX at all is an error that names the line.
#include "ptx_scan.h"

#define AS_NAME(name) #name,
#define MAX_NESTING 8 // of calls, whose functions are copied into the kernel
#define MAX_LENGTH (1 << 20) // of a kernel with those copies

static int index_of(const char *word, const char *const *words, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!strcmp(word, words[i])) return (int)i;
  return -1;
}

static bool parse_type(const char *word, Type *out) {
  if (!strcmp(word, "pred")) {
    *out = (Type){'b', 1};
    return true;
  }
  static const char *const widths[] = {"8", "16", "32", "64"};
  int width = *word && strchr("busf", *word) ? index_of(word + 1, widths, LENGTH(widths)) : -1;
  if (width < (*word == 'f' ? 2 : 0)) return false;
  *out = (Type){*word, 8 << width};
  return true;
}

static Type declared_type(Parser *p) {
  Type type;
  if (*p->token != '.' || !parse_type(p->token + 1, &type)) reject(p, "unknown type", p->token);
  advance(p);
  return type;
}

// Reads `.align N .type name[count]`, and places the variable at the end of a space.
static Param parse_variable(Parser *p, size_t *space_size) {
  size_t alignment = accept(p, ".align") ? integer(p) : 0, size = (declared_type(p).bits + 7) / 8;
  if (accept(p, ".ptr")) {
    if (*p->token == '.' && !is(p, ".align")) advance(p);
    if (accept(p, ".align")) integer(p);
  }
  size_t offset = round_up(*space_size, MAX(alignment, size));
  Name *name = declare(p, PLACE, offset);
  while (accept(p, "[")) {
    if (is(p, "]")) name->kind = DYNAMIC_SHARED;
    size *= is(p, "]") ? 0 : integer(p);
    expect(p, "]");
  }
  if (size > MIB || offset > MIB) reject_name(p, "too large a variable", name);
  *space_size = offset + size;
  return (Param){offset, size};
}

static void parse_registers(Parser *p) {
  declared_type(p);
  do {
    Name *name = declare(p, REGISTER, p->kernel->registers);
    if (accept(p, "<")) {
      if ((name->count = integer(p)) > 65536) reject_name(p, "too many registers", name);
      expect(p, ">");
    }
    p->kernel->registers += MAX(name->count, 1);
  } while (accept(p, ","));
  expect(p, ";");
}

static Arg parse_name(Parser *p) {
  static const char *const special[] = {
    "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z",
    "%nctaid.x", "%nctaid.y", "%nctaid.z", "%clock", "%clock64", "%globaltimer",
  };
  int index = index_of(p->token, special, LENGTH(special));
  if (index >= 0) return (Arg){.reg = MIN(R_TID + index, R_CLOCK)};
  for (Name start = token_name(p); start.length; start.length--) { // digits at its end may number a member of a family
    const char *digits = p->token + start.length;
    if (*digits && !isdigit((unsigned char)*digits)) break;
    const Name *name = look_up(p, &start);
    unsigned long member = strtoul(digits, NULL, 10);
    if (!name || name->kind == LABEL || name->kind == CALLEE || (name->count ? !*digits || member >= name->count : *digits)) continue;
    if (name->kind == REGISTER) return (Arg){.reg = name->value + member};
    p->names_argument |= name->kind == ARGUMENT;
    return (Arg){.constant = name->kind == DYNAMIC_SHARED ? dynamic_shared_offset(p->kernel) : name->value};
  }
  reject(p, "unknown symbol", p->token);
}

static Arg parse_value(Parser *p) {
  if (*p->token != '-' && !isdigit((unsigned char)*p->token)) {
    Arg arg = parse_name(p);
    advance(p);
    return arg;
  }
  if (*p->token != '0' || !p->token[1] || !strchr("fFdD", p->token[1])) return (Arg){.constant = integer(p)};
  Arg bits = {.constant = strtoull(p->token + 2, NULL, 16)};
  advance(p);
  return bits;
}

// Returns the number of operands read: a vector in braces has several.
static size_t parse_operand(Parser *p, Arg *out, size_t room, Type type) {
  bool vector = accept(p, "{"), address = !vector && accept(p, "[");
  size_t n = 0;
  do {
    if (n == room) reject(p, "too many operands near", p->token);
    if (type.kind == 'f' && strchr(p->token, '.') && isdigit((unsigned char)*p->token)) {
      double d = strtod(p->token, NULL);
      float f = (float)d;
      out[n] = (Arg){0};
      memcpy(&out[n++].constant, type.bits == 32 ? (void *)&f : (void *)&d, type.bits / 8);
      advance(p);
    } else {
      out[n++] = parse_value(p);
    }
  } while (vector && accept(p, ","));
  if (!vector && accept(p, "+")) out->constant += integer(p);
  if (vector || address) expect(p, vector ? "}" : "]");
  return n;
}

static bool parse_modifier(Instruction *in, const char *word) {
  static const char *const comparisons[] = {COMPARISONS(AS_NAME)};
  static const char *const spaces[] = {"", "global", "param", "shared", "local"};
  static const char *const halves[] = {"lo", "hi", "wide"};
  static const char *const to_integer[] = {"rni", "rzi", "rmi", "rpi"};
  static const char *const atomics[] = {[OP_add] = "add", [OP_min] = "min", [OP_max] = "max", [OP_and] = "and", [OP_or] = "or", [OP_xor] = "xor", [OP_mov] = "exch"};
  static const char *const ignored[] = {
    "rn", "ftz", "approx", "full", "uni", "nc", "ca", "cg", "cs", "volatile", "relaxed", "acquire", "release",
    "acq_rel", "sc", "sync", "aligned", "cta", "gl", "gpu", "sys",
  };
  int i;
  if (parse_type(word, in->type.kind ? &in->source : &in->type)) return true;
  if (in->opcode == OP_atom || in->opcode == OP_red)
    for (size_t op = 0; op < LENGTH(atomics); op++)
      if (atomics[op] && !strcmp(atomics[op], word)) return in->atomic = op, true;
  if (in->opcode == OP_setp && (i = index_of(word, comparisons, LENGTH(comparisons))) >= 0) in->comparison = i;
  else if ((i = index_of(word, spaces, LENGTH(spaces))) > 0) in->space = i;
  else if (!strcmp(word, "const")) in->space = IN_GLOBAL;
  else if ((i = index_of(word, halves, LENGTH(halves))) >= 0) in->half = i;
  else if (index_of(word, to_integer, LENGTH(to_integer)) >= 0) in->rounding = word[1];
  else if (!strcmp(word, "v2") || !strcmp(word, "v4")) in->lanes = word[1] - '0';
  else if (!strcmp(word, "to")) in->to_space = true;
  else if (!strcmp(word, "NaN")) in->keeps_nan = true;
  else if (in->opcode == OP_shf) in->leftwards |= !strcmp(word, "l"), in->wraps |= !strcmp(word, "wrap");
  else return index_of(word, ignored, LENGTH(ignored)) >= 0;
  return true;
}

static size_t operand_count(const Instruction *in) {
  switch (in->opcode) {
  case OP_ret: case OP_exit: case OP_trap: case OP_membar: case OP_fence: case OP_bra: return 0;
  case OP_bar: case OP_barrier: case OP_nanosleep: return 1;
  case OP_cvta: case OP_cvt: case OP_neg: case OP_abs: case OP_sqrt: case OP_rcp: case OP_not: case OP_red: return 2;
  case OP_popc: case OP_clz: case OP_brev: return 2;
  case OP_mov: case OP_ld: case OP_st: return 1 + in->lanes;
  case OP_mad: case OP_fma: case OP_selp: case OP_bfe: case OP_prmt: case OP_shf: return 4;
  case OP_bfi: return 5;
  default: return 3;
  }
}

// Whether PTX has an instruction, among those that are not simulated.
static bool is_instruction(const char *word) {
  static const char *const others[] = {
    "activemask", "addc", "alloca", "applypriority", "bfind", "bmsk", "brkpt", "brx", "call", "clusterlaunchcontrol", "cnot", "cos", "cp",
    "createpolicy", "discard", "dp2a", "dp4a", "elect", "ex2", "fns", "getctarank", "griddepcontrol", "isspacep", "istypep", "ldmatrix", "ldu",
    "lg2", "lop3", "mad24", "madc", "mapa", "match", "mbarrier", "mma", "movmatrix", "mul24", "multimem", "pmevent", "prefetch", "prefetchu",
    "redux", "rsqrt", "sad", "set", "setmaxnreg", "shfl", "sin", "slct", "stackrestore", "stacksave", "stmatrix", "subc", "suld", "suq", "sured",
    "sust", "szext", "tanh", "tcgen05", "tensormap", "testp", "tex", "tld4", "txq", "wgmma", "wmma",
  };
  return *word == 'v' || index_of(word, others, LENGTH(others)) >= 0; // vote, and the many video instructions
}

static void parse_instruction(Parser *p) {
  static const char *const opcodes[] = {OPCODES(AS_NAME)};
  Instruction in = {.lanes = 1};
  if (accept(p, "@")) {
    in.negated = accept(p, "!");
    in.guard = parse_value(p).reg;
  }
  char words[TOKEN], mnemonic[TOKEN], *rest;
  strcpy(words, strcpy(mnemonic, p->token));
  const char *word = strtok_r(words, ".", &rest);
  int opcode = word ? index_of(word, opcodes, LENGTH(opcodes)) : -1;
  p->invalid = opcode < 0 && *mnemonic != '.' && !(word && is_instruction(word));
  if (opcode < 0) reject(p, p->invalid ? "not a name of any instruction:" : "no simulation of", mnemonic);
  in.opcode = opcode;
  while ((word = strtok_r(NULL, ".", &rest)))
    if (!parse_modifier(&in, word)) reject(p, "no simulation of", mnemonic);
  if (opcode < OP_bra && (!in.type.kind || (opcode == OP_cvt) != (in.source.kind != 0))) reject(p, "wrong types in", mnemonic);
  advance(p);
  size_t n = 0;
  if (opcode == OP_bra) {
    Name *jump = &APPEND(p->jumps, p->jump_count);
    *jump = token_name(p);
    jump->value = p->kernel->length;
    advance(p);
  } else if (!is(p, ";")) {
    in.unpacks = is(p, "{"), p->names_argument = false;
    do n += parse_operand(p, in.args + n, LENGTH(in.args) - n, in.type);
    while (accept(p, ","));
    if (opcode == OP_mov && n > 2) in.lanes = n - 1;
    if (p->names_argument) in.space = IN_LOCAL;
  }
  bool has_result = opcode < OP_bra && opcode != OP_st && opcode != OP_red;
  if (n != operand_count(&in) || (has_result && in.args[0].reg < R_FIRST_FREE)) reject(p, "wrong operands for", mnemonic);
  expect(p, ";");
  APPEND(p->kernel->code, p->kernel->length) = in;
}

static const Name *find(Parser *p, NameKind kind, Name wanted, const char *otherwise) {
  const Name *name = look_up(p, &wanted);
  if (!name || name->kind != kind) reject_name(p, otherwise, &wanted);
  return name;
}

static void parse_body(Parser *p);

// Reads a list in brackets, if there is one, and appends the place of each argument in it.
static void parse_arguments(Parser *p, u64 *places, size_t room, size_t *count) {
  if (!accept(p, "(")) return;
  for (; !accept(p, ")"); advance(p), accept(p, ",")) {
    if (*count == room) reject(p, "too many arguments near", p->token);
    places[(*count)++] = find(p, ARGUMENT, token_name(p), "no simulation of the argument")->value;
  }
}

// Reads a function's results or parameters, if it has any, as names for the caller's places.
static const u64 *bind_arguments(Parser *p, const u64 *place, const u64 *end) {
  if (!accept(p, "(")) return place;
  for (; !accept(p, ")"); accept(p, ",")) {
    if (place == end) reject(p, "too few arguments for", p->token);
    expect(p, ".param");
    parse_variable(p, &(size_t){0});
    p->names[p->name_count - 1].kind = ARGUMENT, p->names[p->name_count - 1].value = *place++;
  }
  return place;
}

// Puts the function's code in place of its call.
static void parse_call(Parser *p) {
  Kernel *k = p->kernel;
  u64 places[32];
  size_t count = 0, start = k->length, name_count = p->name_count;
  parse_arguments(p, places, LENGTH(places), &count);
  accept(p, ",");
  const Name *function = find(p, CALLEE, token_name(p), "no simulation of a call of");
  if (p->nesting == MAX_NESTING || start > MAX_LENGTH) reject(p, "no simulation of so many calls, as of", p->token);
  advance(p), accept(p, ",");
  parse_arguments(p, places, LENGTH(places), &count);
  if (!is(p, ";")) reject(p, "syntax error near", p->token);
  const char *after = p->next;
  int line = p->line;
  p->next = (const char *)(uintptr_t)function->value, p->line = function->count, p->nesting++;
  advance(p);
  const u64 *rest = bind_arguments(p, places, places + count);
  advance(p);
  bind_arguments(p, rest, places + count);
  accept(p, ".noreturn");
  parse_body(p);
  for (Instruction *in = k->code + start; in < k->code + k->length; in++)
    if (in->opcode == OP_ret) in->opcode = OP_bra, in->args[0].constant = k->length;
  p->next = after, p->line = line, forget(p, name_count), p->nesting--;
  advance(p);
}

static void parse_body(Parser *p) {
  Kernel *k = p->kernel;
  size_t callers_jumps = p->jump_count;
  expect(p, "{");
  for (int depth = 1; depth;) {
    skip_space(p);
    if (accept(p, "{")) depth++;
    else if (accept(p, "}")) depth--;
    else if (accept(p, ".reg")) parse_registers(p);
    else if (accept(p, ".shared")) parse_variable(p, &k->shared_bytes), expect(p, ";");
    else if (accept(p, ".local")) parse_variable(p, &k->local_bytes), expect(p, ";");
    else if (accept(p, ".param")) parse_variable(p, &k->local_bytes), p->names[p->name_count - 1].kind = ARGUMENT, expect(p, ";");
    else if (accept(p, "call") || accept(p, "call.uni")) parse_call(p);
    else if (is(p, ".loc") || is(p, ".pragma")) skip_line(p);
    else if (*p->next == ':') declare(p, LABEL, k->length), expect(p, ":");
    else parse_instruction(p);
  }
  while (p->jump_count > callers_jumps) {
    const Name *jump = &p->jumps[--p->jump_count];
    k->code[jump->value].args[0].constant = find(p, LABEL, *jump, "unknown label")->value;
  }
}

// Passes over a statement, or over all up to the end of its braces.
static void skip_statement(Parser *p) {
  for (int depth = 0; depth || !accept(p, ";");) {
    if (!*p->token) p->invalid = true, reject(p, "syntax error near", "the end");
    if (is(p, "\"") && (p->next += strcspn(p->next, "\"\n"), *p->next == '"')) p->next++;
    depth += is(p, "{") - is(p, "}");
    bool last = !depth && is(p, "}");
    advance(p);
    if (last && !is(p, ";")) return;
  }
}

// Parses a statement, or passes over it if it is not simulated. In that case it returns the reason, for the caller to free.
static char *attempt(Parser *p, void (*parse)(Parser *)) {
  const char *next = p->next;
  int line = p->line;
  size_t name_count = p->name_count;
  char token[TOKEN];
  strcpy(token, p->token);
  jmp_buf here, *outer = p->failed;
  p->failed = &here;
  if (!setjmp(here)) {
    parse(p);
    p->failed = outer;
    return NULL;
  }
  p->failed = outer;
  if (p->invalid) longjmp(*outer, 1);
  p->next = next, p->line = line, forget(p, name_count), p->jump_count = 0, p->nesting = 0;
  strcpy(p->token, token);
  skip_statement(p);
  char *why = strdup(p->program->error);
  p->program->error[0] = 0;
  return why;
}

static void parse_initial_value(Parser *p, const Alloc *a, Type type) {
  size_t unit = (type.bits + 7) / 8, offset = 0;
  do {
    while (accept(p, "{")) continue;
    bool generic = accept(p, "generic") && accept(p, "(");
    Arg value;
    parse_operand(p, &value, 1, type);
    if (generic) expect(p, ")");
    if (accept(p, "+")) value.constant += integer(p);
    if (offset + unit > a->visible.size) reject(p, "too many values near", p->token);
    memcpy(at(a->visible.base + offset), &value.constant, unit);
    offset += unit;
    while (accept(p, "}")) continue;
  } while (accept(p, ","));
}

// A kernel that uses a variable whose declaration was passed over is not simulated either.
static void parse_global(Parser *p) {
  if (accept(p, ".attribute")) expect(p, "("), expect(p, ".managed"), expect(p, ")");
  if (accept(p, ".align")) integer(p);
  Type type = declared_type(p);
  Name *name = declare(p, PLACE, 0);
  size_t size = (type.bits + 7) / 8;
  while (accept(p, "[")) size *= integer(p), expect(p, "]");
  char text[TOKEN];
  snprintf(text, TOKEN, "%.*s", (int)name->length, name->text);
  const Alloc *a = add_variable(p->program, text, size, NULL, 0);
  if (!a) reject_name(p, "no room for", name);
  name->value = a->visible.base;
  if (accept(p, "=")) parse_initial_value(p, a, type);
  expect(p, ";");
}

static void parse_entry(Parser *p) {
  size_t module_names = p->name_count;
  Kernel *k = p->kernel = &APPEND(p->program->kernels, p->program->count);
  *k = (Kernel){.name = strdup(p->token), .registers = R_FIRST_FREE, .shared_bytes = p->module_shared, .max_threads = 1024, .carveout = -1};
  advance(p);
  if (accept(p, "(") && !accept(p, ")")) {
    do {
      expect(p, ".param");
      Param param = parse_variable(p, &k->param_bytes);
      APPEND(k->params, k->param_count) = param;
    } while (accept(p, ","));
    expect(p, ")");
  }
  for (;;) {
    if (accept(p, ".maxntid")) {
      k->max_threads = integer(p);
      while (accept(p, ",")) k->max_threads *= integer(p);
    } else if (accept(p, ".minnctapersm") || accept(p, ".maxnreg")) {
      integer(p);
    } else if (*p->token == '.') {
      if (!k->unsupported) k->unsupported = strdup("it has a directive for clusters, or for its exact block size");
      do advance(p);
      while (isdigit((unsigned char)*p->token) || is(p, ","));
    } else {
      break;
    }
  }
  char *why = attempt(p, parse_body);
  if (why) free(k->unsupported), k->unsupported = why;
  if (k->shared_bytes > 48 * KIB) reject(p, "too much shared memory in", k->name);
  k->max_dynamic_shared = 48 * KIB - k->shared_bytes;
  forget(p, module_names);
}

// Notes where a function starts, if it has a body. Each call reads it from there.
static void note_function(Parser *p) {
  const char *start = p->next;
  int line = p->line;
  advance(p);
  if (is(p, "("))
    while (*p->token && !accept(p, ")")) advance(p);
  size_t index = declare(p, CALLEE, (uintptr_t)start) - p->names;
  p->names[index].count = line;
  while (*p->token && !is(p, "{") && !is(p, ";")) advance(p);
  if (!is(p, "{")) forget(p, index);
  skip_statement(p);
}

static void parse_module(Parser *p) {
  static const char *const passed_over[] = {".section", ".pragma", ".alias", ".tex"};
  int major, minor;
  advance(p);
  if (!accept(p, ".version") || sscanf(p->token, "%d.%d", &major, &minor) != 2) reject(p, "missing .version directive near", p->token);
  p->program->ptx_version = 10 * major + minor;
  advance(p);
  if (!accept(p, ".target") || sscanf(p->token, "sm_%d", &p->program->target) != 1) reject(p, "missing .target directive near", p->token);
  do advance(p);
  while (is(p, ",") && (advance(p), true));
  while (*p->token) {
    if (accept(p, ".visible") || accept(p, ".weak") || accept(p, ".extern") || accept(p, ".common")) continue;
    if (accept(p, ".address_size")) expect(p, "64");
    else if (is(p, ".file")) skip_line(p);
    else if (accept(p, ".shared")) parse_variable(p, &p->module_shared), expect(p, ";");
    else if (accept(p, ".entry")) parse_entry(p);
    else if (is(p, ".func")) note_function(p);
    else if (accept(p, ".global") || accept(p, ".const")) free(attempt(p, parse_global));
    else if (index_of(p->token, passed_over, LENGTH(passed_over)) >= 0) skip_statement(p);
    else reject(p, "syntax error near", p->token);
  }
}

void ptx_free(Program *program) {
  for (Kernel *k = program->kernels; k < program->kernels + program->count; k++) {
    free(k->name);
    free(k->params);
    free(k->code);
    free(k->unsupported);
  }
  free_variables(program);
  free(program->kernels);
}

bool ptx_parse(const char *text, Program *out) {
  Parser *p = NEW(Parser);
  *out = (Program){0};
  p->next = text;
  p->line = 1;
  p->program = out;
  jmp_buf failed;
  p->failed = &failed;
  if (setjmp(failed)) ptx_free(out);
  else parse_module(p);
  free(p->names);
  free(p->jumps);
  free(p);
  return !out->error[0];
}
