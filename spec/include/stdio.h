/* Stands in for the standard header. */
#pragma once
#include <stddef.h>
typedef struct _IO_FILE FILE;
