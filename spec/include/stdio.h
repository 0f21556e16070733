/* Stands in for the standard header. */
#pragma once
#include <standard/posix.h>
typedef struct _IO_FILE FILE;
