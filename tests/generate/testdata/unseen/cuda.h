/* An invented release 13.5, with what C allows and the real header has not used. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#define CUDA_VERSION 13050

typedef enum cudaError_enum { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1, CUDA_ERROR_NO_WIDGET = 5000 } CUresult;
typedef unsigned long long CUdeviceptr;
typedef struct CUstream_st *CUstream;
CUresult cuDriverGetVersion(int *driverVersion);
int cuCallCount(void);

/* One symbol has a new signature, and another takes a struct whose fields have changed places. */
#define cuMemFree cuMemFree_v2
CUresult cuMemFree(CUdeviceptr dptr, unsigned int flags);
typedef enum CUmem_advise_enum { CU_MEM_ADVISE_SET_READ_MOSTLY = 1 } CUmem_advise;
typedef enum CUmemLocationType_enum { CU_MEM_LOCATION_TYPE_DEVICE = 1 } CUmemLocationType;
typedef struct CUmemLocation_st { int id; CUmemLocationType type; } CUmemLocation;
CUresult cuMemAdvise_v2(CUdeviceptr devPtr, size_t count, CUmem_advise advice, CUmemLocation location);

/* A name now selects another symbol. */
#define cuCtxSynchronize cuCtxSynchronize_v3
CUresult cuCtxSynchronize(int level);

/* Their Go names are taken. */
CUresult cuStream(CUstream stream);
#define CU_MEM_ALLOC 7

typedef enum { CU_WIDE_LOW = 1, CU_WIDE_HIGH = 0x8000000000000001ULL } CUwide;
typedef enum { CU_TILT_DOWN = -2, CU_TILT_UP = 1 } CUtilt;
typedef enum CUstream_flags_enum { CU_STREAM_DEFAULT = 0, CU_STREAM_TOP = 0x80000000 } CUstream_flags;
CUresult cuScalars(bool yes, signed char tiny, unsigned short small, double real, CUwide wide, float single, CUstream_flags flags);
CUresult cuLong(long value, unsigned long *doubled);
long long cuIntegers(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l,
    int m, int n, int o, int p, int q, int r, int s, int t, int u, int v, int w, long long x);
double cuReals(float a, double b, int c, float d, double e, float f, double g, float h, double i, float j, int k, double l, float m);

void cuReturnNothing(int value);
int cuReturnInt(void);
signed char cuReturnTiny(int value);
bool cuReturnBool(int value);
float cuReturnFloat(float value);
CUwide cuReturnWide(void);
int *cuReturnPointer(void);
const char *cuReturnString(int which);

typedef struct { unsigned a : 3; int b : 7; unsigned : 2; unsigned c : 20; CUtilt tilt : 3; int after; } CUbits;
typedef struct { char tag; unsigned long long wide : 40; bool on : 1; } CUtight;
typedef struct __attribute__((packed)) { char a; double b; short c; } CUpacked;
typedef struct { _Alignas(64) int a; double b; } CUaligned;
typedef struct { int count; short items[]; } CUflexible;
typedef struct { char a[4]; } CUfour;
typedef struct { char a[3]; } CUthree;
CUresult cuBitsTurn(CUbits *bits);
CUresult cuBitsPass(CUbits bits);
CUresult cuTightTurn(CUtight *tight);
CUresult cuPackedTurn(CUpacked *packed);
CUresult cuAlignedTurn(CUaligned *aligned);
int cuFlexibleSum(const CUflexible *list);
CUresult cuOddFrame(CUfour four, CUthree three);
typedef struct { unsigned char a[128]; } CUticket;
CUresult cuTicketPass(int before, CUticket ticket, int after);

typedef int (*CUwidgetVisitor)(const char *name, bool last, void *userData);
CUresult cuWidgetVisit(CUwidgetVisitor visitor, void *userData, int *sum);
CUresult cuWidgetFind(int *index, const char *name);
CUresult cuWidgetList(int *ids, size_t *count, int first, unsigned long long *flags);
CUresult cuWidgetScale(double *scaled, const double *values, unsigned int count, double factor);

/* These cannot be bound. */
typedef struct { char a[4096]; } CUhuge;
CUresult cuPrint(const char *format, ...);
CUresult cuExtended(long double x);
CUresult cuPassAligned(CUaligned a);
CUresult cuPassHuge(CUhuge huge);
