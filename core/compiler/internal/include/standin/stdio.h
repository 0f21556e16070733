#pragma once
#include <stddef.h>
// Headers of the toolkit, such as cublasLt.h, declare functions of the host's that take one.
typedef struct cudagen_FILE FILE;
namespace std {
using ::FILE;
using ::printf;
}
