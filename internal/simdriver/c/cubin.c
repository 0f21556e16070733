// Reads the kernels, their parameters and the variables of a cubin. Its machine code is for a stand-in to replace.
#include "ptx.h"

typedef struct {
  uint32_t name, type;
  uint64_t flags, address, offset, size;
  uint32_t link, info;
  uint64_t alignment, entry_size;
} Section;

typedef struct {
  uint32_t name;
  unsigned char info, other;
  uint16_t section;
  uint64_t value, size;
} ElfSymbol;

typedef struct {
  const unsigned char *bytes;
  size_t size, sections, section_count;
  Section names;
} Elf;

enum { SYMBOL_TABLE = 2, NO_BITS = 8 };       // types of section
enum { IS_OBJECT = 1, IS_FUNCTION = 2 };      // types of symbol
enum { IS_ENTRY = 0x10, CUDA_MACHINE = 190 }; // in a symbol's other, and in the header
enum { SIZED = 4 };                           // the form of an attribute that has bytes after it
enum { MAX_THREADS = 0x05, PARAMETER = 0x17, LARGE_PARAMETER = 0x45 };

// What lies outside the image reads as zero.
static bool read_at(const Elf *e, u64 offset, void *out, size_t size) {
  bool inside = offset <= e->size && size <= e->size - offset;
  if (inside) memcpy(out, e->bytes + offset, size);
  else memset(out, 0, size);
  return inside;
}

static u64 number_at(const Elf *e, u64 offset, size_t size) {
  u64 value = 0;
  read_at(e, offset, &value, size);
  return value;
}

static Section section_at(const Elf *e, size_t index) {
  Section s = {0};
  if (index < e->section_count) read_at(e, e->sections + index * sizeof s, &s, sizeof s);
  if (s.type != NO_BITS && (s.offset > e->size || s.size > e->size - s.offset)) s.size = 0;
  return s;
}

static const char *string_in(const Elf *e, Section table, u64 offset) {
  if (table.type == NO_BITS || offset >= table.size) return "";
  const char *text = (const char *)e->bytes + table.offset + offset;
  return memchr(text, 0, table.size - offset) ? text : "";
}

static Section section_of(const Elf *e, const char *prefix, const char *kernel) {
  for (size_t i = 0, n = strlen(prefix); i < e->section_count; i++) {
    Section s = section_at(e, i);
    const char *name = string_in(e, e->names, s.name);
    if (!strncmp(name, prefix, n) && !strcmp(name + n, kernel)) return s;
  }
  return (Section){0};
}

static void add_parameter(Kernel *k, size_t ordinal, Param param) {
  while (k->param_count <= ordinal) APPEND(k->params, k->param_count) = (Param){0};
  k->params[ordinal] = param;
  k->param_bytes = MAX(k->param_bytes, param.offset + param.size);
}

static void add_kernel(const Elf *e, const char *name, Program *out) {
  Kernel *k = &APPEND(out->kernels, out->count);
  *k = (Kernel){.name = strdup(name), .max_threads = 1024, .carveout = -1, .unsupported = strdup("it is machine code")};
  size_t shared = section_of(e, ".nv.shared.", name).size; // begins with what the device reserves
  k->shared_bytes = MIN(shared - MIN(shared, KIB), 48 * KIB);
  k->max_dynamic_shared = 48 * KIB - k->shared_bytes;
  Section info = section_of(e, ".nv.info.", name);
  for (u64 next = info.offset; info.type != NO_BITS && next < info.offset + info.size;) {
    u64 attribute = number_at(e, next + 1, 1), value = next + 4;
    next = value + (number_at(e, next, 1) == SIZED ? number_at(e, next + 2, 2) : 0);
    if (attribute == PARAMETER || attribute == LARGE_PARAMETER) {
      size_t size = attribute == PARAMETER ? number_at(e, value + 8, 4) >> 18 : number_at(e, value + 8, 2);
      add_parameter(k, number_at(e, value + 4, 2), (Param){number_at(e, value + 6, 2), size});
    } else if (attribute == MAX_THREADS) {
      k->max_threads = MIN(1024, number_at(e, value, 4) * number_at(e, value + 4, 4) * number_at(e, value + 8, 4));
    }
  }
}

static void add_symbol(const Elf *e, ElfSymbol symbol, const char *name, Program *out) {
  if (!symbol.section) return;
  if ((symbol.info & 15) == IS_FUNCTION && symbol.other & IS_ENTRY) add_kernel(e, name, out);
  Section home = section_at(e, symbol.section);
  const char *place = string_in(e, e->names, home.name);
  if ((symbol.info & 15) != IS_OBJECT || (strncmp(place, ".nv.global", 10) && strcmp(place, ".nv.constant3"))) return;
  if (symbol.value > home.size || symbol.size > home.size - symbol.value) return;
  add_variable(out, name, symbol.size, e->bytes + home.offset + symbol.value, home.type == NO_BITS ? 0 : symbol.size);
}

CUresult cubin_parse(const void *image, int device, Program *out) {
  Elf e = {.bytes = image, .size = 64};
  if (!is_leased(device) || strncmp(image, "\177ELF\2", 5) || number_at(&e, 18, 2) != CUDA_MACHINE)
    return fail(CUDA_ERROR_INVALID_IMAGE, "only PTX is simulated, and the outline of a cubin on a device of coretest's");
  out->target = e.bytes[e.bytes[8] >= 8 ? 49 : 48];
  int major = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  int minor = device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  if (out->target / 10 != major || out->target % 10 > minor)
    return fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for sm_%d, and the device is sm_%d%d", out->target, major, minor);
  e.sections = number_at(&e, 40, 8);
  e.section_count = number_at(&e, 60, 2);
  e.size = MAX(e.size, e.sections + e.section_count * sizeof(Section)); // the driver is given no length, and the table follows the sections
  e.names = section_at(&e, number_at(&e, 62, 2));
  for (size_t i = 0; i < e.section_count; i++) {
    Section table = section_at(&e, i), names = section_at(&e, table.link);
    for (ElfSymbol symbol; table.type == SYMBOL_TABLE && table.size >= sizeof symbol; table.size -= sizeof symbol) {
      read_at(&e, table.offset, &symbol, sizeof symbol);
      add_symbol(&e, symbol, string_in(&e, names, symbol.name), out);
      table.offset += sizeof symbol;
    }
  }
  return CUDA_SUCCESS;
}
