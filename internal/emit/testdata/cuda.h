/* An invented header with one of each thing that the emitter writes. */
#include <stdbool.h>
#include <stddef.h>
#define CUDA_VERSION 13030
#define CU_PAINT_WET 1
#define CU_RATIO 1.5

typedef enum { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE } CUresult;
typedef struct CUstream_st *CUstream;
#define CU_STREAM_MAIN ((CUstream)1)
typedef unsigned long long CUaddress;
typedef enum { CU_COLOR_RED = 1, /**< PROSE */
               CU_COLOR_FIRST = 1 } CUcolor;

/** PROSE */
typedef struct {
    int id; /**< PROSE */
    union { void *pointer; float real; }; /**< PROSE */
    int level : 3;
    void *device;
    char reserved[8];
} CUwidget;
typedef struct { float x, y, z; } CUpoint;
typedef struct { _Alignas(64) char bytes[64]; } CUmap;
typedef void (*CUnotify)(void *data, const char *text, size_t length);
typedef size_t (*CUmeasure)(int n);
typedef void (*CUunknown)(double x);

CUresult cuDriverGetVersion(int *version);

/**
 * PROSE
 * \return CUDA_ERROR_INVALID_VALUE
 */
#define cuMove cuMove_v2
CUresult cuMove(CUpoint to, double speed, bool fast, unsigned flags);
CUresult cuMake(CUstream *stream, const CUwidget *widget, CUmap *map, const char *name, const void *image, void *kept);
CUresult cuFlags(unsigned long long *flags);
CUresult cuSum(const int *sizes, const int *strides, const char **names, unsigned rank);
CUresult cuCount(int *count, CUstream stream);
CUresult cuEnumerate(CUcolor *colors, int count, CUstream stream);
CUresult cuList(CUaddress *addresses, size_t *count);
CUresult cuName(char *name, int length);
CUresult cuRead(char *buffer, size_t *size);
CUresult cuPeek(const int **items, size_t *count);
CUresult cuEnqueue(CUstream stream, CUnotify fn, void *data);
CUresult cuWatch(CUnotify fn, void *data, CUstream *handle);
CUresult cuUnwatch(CUstream handle);
CUresult cuFit(CUmeasure measure);
const char *cuDescribe(CUcolor color);
float cuUnreviewed(CUunknown fn, int *out);
