// A library that answers every kind of version call. The test rewrites the version, and the @@@@ in names, in each copy.
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <windows.h>
#define LOADS(name) LoadLibraryA(name ".dll")
#else
#include <dlfcn.h>
#define LOADS(name) dlopen(name ".so", RTLD_NOW)
#endif

static char version[] = "version 00.00";
static int started;

static int part(int i) { return atoi(version + 8 + 3 * i); }

int mockNumber(int *n) { *n = 1000 * part(0) + 10 * part(1); return 0; }
int mockParts(int *major, int *minor) { *major = part(0); *minor = part(1); return 0; }
int mockProperty(int which, int *value) { *value = part(which); return 0; }
int mockHandle(void *handle, int *n) { *n = 1000 * part(0) + 100 * part(1) + 7; return handle != NULL; }
size_t mockResult(void) { return 10000 * part(0) + 100 * part(1) + 99; }
int mockText(char *text, unsigned length) { snprintf(text, length, "%d.%d.65.06", part(0), part(1)); return 0; }
int mockStart(void) { started++; return 0; }
int mockStop(void) { started--; return 0; }
int mockStarted(int *n) { return started == 1 ? mockNumber(n) : 1; }
int __mockLink_12_1(void) { return 121; }
int __mockLink_12_2(void) { return 122; }
int mockFindsNeighbour(void) { return !LOADS("near@@@@"); }
