/* Stands in for the toolkit's header: the layout of complex numbers. */
#pragma once
#include <driver_types.h>
typedef struct { _Alignas(8) float x; float y; } cuComplex, cuFloatComplex;
typedef struct { _Alignas(16) double x; double y; } cuDoubleComplex;
