/* Stands in for the toolkit's header, whose types libraries use only in C++. */
#include <driver_types.h>
