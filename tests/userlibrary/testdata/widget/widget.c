#include "widget.h"

widgetStatus_t widgetGetVersion(int *version) {
	*version = WIDGET_VERSION + 7;
	return WIDGET_STATUS_SUCCESS;
}

widgetStatus_t widgetCreate(widgetPlan_t *plan, const widgetConfig_t *config) {
	widgetConfig_t want = WIDGET_CONFIG_INITIALIZER;
	*plan = (widgetPlan_t)100;
	return config->size == want.size && config->level == want.level && !config->name && config->share == want.share ? 0 : WIDGET_STATUS_BAD_VALUE;
}

widgetStatus_t widgetEcho(widgetConstPlan_t plan, cudaStream_t stream, const float *x, uint64_t *sum) {
	*sum = (uintptr_t)plan + (uintptr_t)stream + (uintptr_t)x;
	return WIDGET_STATUS_SUCCESS;
}

widgetStatus_t widgetGetSizes(size_t *sizes) {
	for (int i = 0; i < 64; i++) sizes[i] = 5 + i;
	return WIDGET_STATUS_SUCCESS;
}

static widgetStatus_t placed(const void *alpha, void *result) {
	return alpha == (void *)4096 && result == (void *)8192 ? WIDGET_STATUS_SUCCESS : WIDGET_STATUS_BAD_VALUE;
}

widgetStatus_t widgetAdd(widgetMode_t mode, int a, int b, int c, int d, int e, double scale, const cuDoubleComplex *alpha, cuDoubleComplex *result) {
	if (mode == WIDGET_ON_DEVICE) return placed(alpha, result);
	if (((uintptr_t)alpha | (uintptr_t)result) % 16 || a + b + c + d + e != 15) return WIDGET_STATUS_BAD_VALUE;
	result->x += scale * alpha->x;
	result->y += scale * alpha->y;
	return WIDGET_STATUS_SUCCESS;
}

widgetStatus_t widgetAddEx(widgetMode_t mode, const void *alpha, void *result) {
	if (mode == WIDGET_ON_DEVICE) return placed(alpha, result);
	*(int16_t *)result += *(const int16_t *)alpha;
	return WIDGET_STATUS_SUCCESS;
}

widgetStatus_t widgetUnclear(int *count) {
	++*count;
	return WIDGET_STATUS_SUCCESS;
}

widgetStatus_t widgetRead(const void *data, size_t size, uint64_t *sum) {
	*sum = 100 * size + __builtin_strlen(data);
	return WIDGET_STATUS_SUCCESS;
}
