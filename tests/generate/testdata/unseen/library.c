/* A driver for the invented header. It reports the release in $RELEASE, and fails a call whose arguments are not the expected ones. */
#include <stdlib.h>
#include <string.h>
#include "cuda.h"

static int calls, kept;
static int release(void) { return atoi(getenv("RELEASE")); }
CUresult cuDriverGetVersion(int *version) { *version = release(); return 0; }
int cuCallCount(void) { return calls; }

/* Before 13.5 these two stand in for the built-in signatures. */
CUresult cuMemFree(CUdeviceptr dptr, unsigned int flags) { calls++; return !(dptr == 64 && (release() < 13050 || flags == 9)); }
CUresult cuMemAdvise_v2(CUdeviceptr devPtr, size_t count, CUmem_advise advice, CUmemLocation l) {
    calls++;
    return !(release() < 13050 ? l.id == 1 && l.type == 5 : l.id == 5 && l.type == 1);
}
CUresult cuCtxSynchronize(int level) { return level != 3; }
CUresult cuStream(CUstream stream) { return stream != (CUstream)CU_MEM_ALLOC; }

CUresult cuScalars(bool yes, signed char tiny, unsigned short small, double real, CUwide wide, float single, CUstream_flags flags) {
    return !(yes && tiny == -3 && small == 65535 && real == 0.1 && wide == CU_WIDE_HIGH && single == 2.5f && flags == CU_STREAM_TOP);
}
CUresult cuLong(long value, unsigned long *doubled) { *doubled = -2 * value; return 0; }
long long cuIntegers(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l,
    int m, int n, int o, int p, int q, int r, int s, int t, int u, int v, int w, long long x) {
    int all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w};
    for (int at = 0; at < 23; at++) if (all[at] != -at) return at;
    return x;
}
double cuReals(float a, double b, int c, float d, double e, float f, double g, float h, double i, float j, int k, double l, float m) {
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m};
    for (int at = 0; at < 13; at++) if (all[at] != at + 1) return at;
    return -0.1;
}

void cuReturnNothing(int value) { kept = value; }
int cuReturnInt(void) { return kept; }
signed char cuReturnTiny(int value) { return value; }
bool cuReturnBool(int value) { return value == 256; }
float cuReturnFloat(float value) { return value / 2; }
CUwide cuReturnWide(void) { return CU_WIDE_HIGH; }
int *cuReturnPointer(void) { return &kept; }
const char *cuReturnString(int which) { return which ? "widget" : NULL; }

CUresult cuBitsPass(CUbits v) { return !(v.a == 5 && v.b == -9 && v.c == 0xabcde && v.tilt == CU_TILT_DOWN && v.after == 11); }
CUresult cuBitsTurn(CUbits *v) {
    CUresult result = cuBitsPass(*v);
    v->a = 2, v->b = -64, v->c = 0xfffff;
    return result;
}
CUresult cuTightTurn(CUtight *v) { v->wide += v->tag, v->on = !v->on; return 0; }
CUresult cuPackedTurn(CUpacked *v) { v->b *= v->a, v->c++; return 0; }
CUresult cuAlignedTurn(CUaligned *v) { v->b = v->a; return (uintptr_t)v % 64 != 0; }
int cuFlexibleSum(const CUflexible *list) {
    int sum = 0;
    for (int i = 0; i < list->count; i++) sum += list->items[i];
    return sum;
}
CUresult cuTicketPass(int before, CUticket ticket, int after) {
    for (int at = 0; at < 128; at++) if (ticket.a[at] != at + 1) return 1;
    return !(before == 7 && after == 9);
}
CUresult cuOddFrame(CUfour four, CUthree three) { return memcmp(four.a, "abcd", 4) || memcmp(three.a, "efg", 3); }

CUresult cuWidgetVisit(CUwidgetVisitor visitor, void *userData, int *sum) {
    *sum = visitor("one", false, userData);
    *sum += visitor("three", true, userData);
    return 0;
}
CUresult cuWidgetFind(int *index, const char *name) { *index = 4; return strcmp(name, "gear") ? CUDA_ERROR_NO_WIDGET : 0; }
CUresult cuWidgetList(int *ids, size_t *count, int first, unsigned long long *flags) {
    for (size_t i = 0; ids && i < *count; i++) ids[i] = first + i;
    *count = 3 - first, *flags = CU_TILT_UP;
    return 0;
}
CUresult cuWidgetScale(double *scaled, const double *values, unsigned int count, double factor) {
    while (count--) scaled[count] = values[count] * factor;
    return 0;
}
