/* An invented library, with the habits of NVIDIA's. */
#include <cuComplex.h>
#include <stdint.h>

#define WIDGET_MAJOR 2
#define WIDGET_MINOR 3
#define WIDGET_VERSION 20300

typedef enum { WIDGET_STATUS_SUCCESS, WIDGET_STATUS_BAD_VALUE = 3 } widgetStatus_t;
typedef enum { WIDGET_ON_HOST, WIDGET_ON_DEVICE } widgetMode_t;
typedef struct widgetPlan *widgetPlan_t;
typedef const struct widgetPlan *widgetConstPlan_t;

typedef struct {
	size_t size;
	int level;
	const char *name;
	float share;
} widgetConfig_t;
#define WIDGET_CONFIG_INITIALIZER {sizeof(widgetConfig_t), (-2147483647 - 1), NULL, -1.0f}

widgetStatus_t widgetGetVersion(int *version);
widgetStatus_t widgetCreate(widgetPlan_t *plan, const widgetConfig_t *config);
widgetStatus_t widgetEcho(widgetConstPlan_t plan, cudaStream_t stream, const float *x, uint64_t *sum);
widgetStatus_t widgetGetSizes(size_t *sizes);
/* Each adds alpha to result. In the other mode it checks that their addresses are 4096 and 8192. */
widgetStatus_t widgetAdd_v2(widgetMode_t mode, int a, int b, int c, int d, int e, double scale, const cuDoubleComplex *alpha, cuDoubleComplex *result);
#define widgetAdd widgetAdd_v2
widgetStatus_t widgetAddEx(widgetMode_t mode, const void *alpha, void *result);
widgetStatus_t widgetUnclear(int *count);
widgetStatus_t widgetUnexported(void);
widgetStatus_t widgetPrint(const char *format, ...);
/* It reads up to a NUL, and gives 100 times the size plus how far that was. */
widgetStatus_t widgetRead(const void *data, size_t size, uint64_t *sum);
/* It has a macro, and no member for it. */
typedef struct { int enabled; } widgetTag_t;
#define WIDGET_TAG_STAMP 0x1000004
