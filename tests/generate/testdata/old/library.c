/* A driver that exports every symbol, whichever release it reports. */
#include <stdlib.h>
int cuDriverGetVersion(int *version) { *version = atoi(getenv("RELEASE")); return 0; }
int cuMemAlloc_v2(void *dptr, size_t size) { return size != 8; }
int cuMemCreate(void *handle, size_t size, void *prop, long long flags) { return size != 8; }
int cuGraphInstantiate(void *exec, void *graph, void *node, char *log, size_t size) { return size != 5; }
int cuGraphInstantiateWithFlags(void *exec, void *graph, long long flags) { return flags != 1; }
