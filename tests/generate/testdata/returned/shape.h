/* An invented library whose status is in the middle of a struct that is returned in memory. */
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>
#define SHAPE_VERSION 2030

typedef enum { SHAPE_SUCCESS, SHAPE_BAD_VALUE = 3, SHAPE_BUSY } shapeCode;
typedef struct { double when; int line; shapeCode code; long long spare; } shapeStatus;
typedef struct { wchar_t name[3]; } shapeLabel;

shapeStatus shapeGetVersion(int *version);
shapeStatus shapeHalve(int n, int *half);
shapeStatus shapeList(int fail, int *items, int *count);
size_t shapeUnits(const wchar_t *name);
const wchar_t *shapeGreeting(void);
shapeStatus shapeCopy(const wchar_t *name, wchar_t *copy, int size);
wchar_t shapeNext(wchar_t c);
int shapeRead(shapeLabel label);
ssize_t shapeNanoseconds(struct timespec t);

/* The bytes that are no padding in what the last of the functions below returned. */
const unsigned char *shapeMask(void);
