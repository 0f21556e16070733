/* Stands in for every header of standard C. A type that Windows has in another size is written with long, or is in posix.h;
   wchar_t alone is bound for each platform. */
#ifndef __cudagen_standard
#define __cudagen_standard
typedef unsigned long long size_t, uintptr_t, uint64_t;
typedef long long ptrdiff_t, intptr_t, int64_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef struct __va_list { long double __state[2]; } va_list;
#define bool _Bool
#define alignas _Alignas
#define NULL ((void *)0)
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define INT32_MAX 2147483647
#define UINT_MAX 4294967295U
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define UINT32_C(n) n##U
#define UINT64_C(n) n##ULL
typedef int wchar_t;
typedef unsigned short char16_t;
typedef unsigned int char32_t;
typedef long long ssize_t, time_t, intmax_t, int_least64_t, int_fast64_t;
typedef unsigned long long uintmax_t, uint_least64_t, uint_fast64_t;
typedef signed char int_least8_t, int_fast8_t;
typedef unsigned char uint_least8_t, uint_fast8_t;
typedef short int_least16_t;
typedef unsigned short uint_least16_t;
typedef int int_least32_t, sig_atomic_t;
typedef unsigned int uint_least32_t;
typedef long int_fast16_t, int_fast32_t, clock_t;
typedef unsigned long uint_fast16_t, uint_fast32_t;
typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t;
typedef struct { long long quot, rem; } lldiv_t;
struct timespec { time_t tv_sec; long tv_nsec; };
struct tm { int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst; long tm_gmtoff; const char *tm_zone; };
#define true 1
#define false 0
#define alignof _Alignof
#define offsetof(type, member) ((size_t)&((type *)0)->member)
#define CHAR_BIT 8
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define LLONG_MAX INT64_MAX
#define ULLONG_MAX UINT64_MAX
#define LLONG_MIN INT64_MIN
#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define SCHAR_MIN INT8_MIN
#define SCHAR_MAX INT8_MAX
#define CHAR_MIN INT8_MIN
#define CHAR_MAX INT8_MAX
#define UCHAR_MAX UINT8_MAX
#define SHRT_MIN INT16_MIN
#define SHRT_MAX INT16_MAX
#define USHRT_MAX UINT16_MAX
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SSIZE_MAX INT64_MAX
#define FLT_MAX 3.40282347e+38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define INT8_C(n) n
#define UINT8_C(n) n
#define INT16_C(n) n
#define UINT16_C(n) n
#define INT32_C(n) n
#define INT64_C(n) n##LL
#endif
