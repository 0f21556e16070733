#pragma once
#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
typedef long double max_align_t;
typedef decltype(nullptr) nullptr_t;
namespace std {
using ::size_t; using ::ptrdiff_t; using ::max_align_t; using ::nullptr_t;
}
#if __cplusplus >= 201703L
namespace std { enum class byte : unsigned char {}; }
#endif
