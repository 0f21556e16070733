#include <string.h>
#include <wchar.h>
#include "shape.h"

shapeStatus shapeGetVersion(int *version) { *version = SHAPE_VERSION; return (shapeStatus){0.5, 1, SHAPE_SUCCESS, 1}; }
shapeStatus shapeHalve(int n, int *half) { *half = n / 2; return (shapeStatus){0, 77, n % 2 ? SHAPE_BAD_VALUE : SHAPE_SUCCESS, 0}; }
shapeStatus shapeList(int fail, int *items, int *count) {
    *count = 2;
    if (items) items[0] = 5, items[1] = 6;
    return (shapeStatus){0, 78, fail ? SHAPE_BUSY : SHAPE_SUCCESS, 0};
}
size_t shapeUnits(const wchar_t *name) { return wcscmp(name, L"a\u00e9\U0001F600") ? 0 : wcslen(name); }
const wchar_t *shapeGreeting(void) { return L"h\u00e9 \U0001F600"; }
shapeStatus shapeCopy(const wchar_t *name, wchar_t *copy, int size) { wcsncpy(copy, name, size); return (shapeStatus){0}; }
wchar_t shapeNext(wchar_t c) { return c + 1; }
int shapeRead(shapeLabel label) { return label.name[2]; }
ssize_t shapeNanoseconds(struct timespec t) { return t.tv_sec * 1000000000 + t.tv_nsec; }

static unsigned char mask[4096];
const unsigned char *shapeMask(void) { return mask; }
static void fill(void *to, size_t size, int salt) {
    memset(mask, 0, size);
    for (size_t i = 0; i < size; i++) ((unsigned char *)to)[i] = salt + 7 * i;
}
#define LEAF(member) memset(mask + ((char *)&v.member - (char *)&v), 0xff, sizeof v.member)
