#include <algorithm>
#include <array>
#include <assert.h>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cuda_runtime.h>
#include <initializer_list>
#include <limits>
#include <malloc.h>
#include <memory.h>
#include <new>
#include <stdbool.h>
#include <type_traits>
#include <utility>

using namespace std;
#define CHECK(...) static_assert(__VA_ARGS__, #__VA_ARGS__)
#define SAME(...) CHECK(std::is_same<__VA_ARGS__>::value)

struct S { char c; double d[3]; };
enum class E : short { e };

CHECK(offsetof(S, d[1]) == 16 && sizeof(int8_t) + sizeof(std::uint16_t) + sizeof(int32_t) + sizeof(uintptr_t) == 15);
CHECK(INT8_MIN == -128 && UINT16_MAX == 0xffff && INT32_MIN == -0x7fffffff - 1 && UINT64_MAX + 1 == 0 && SIZE_MAX == (size_t)-1);
CHECK(UINT64_C(1) << 63 == (uint64_t)INT64_MIN && LONG_MAX == (long)(~0UL >> 1) && UINT_MAX == ~0U && CHAR_MIN == (char)0x80);
CHECK(FLT_MAX == 0x1.fffffep127f && FLT_MIN == 0x1p-126f && FLT_EPSILON == 0x1p-23f && FLT_TRUE_MIN == 0x1p-149f);
CHECK(DBL_MAX == 0x1.fffffffffffffp1023 && DBL_MIN == 0x1p-1022 && DBL_EPSILON == 0x1p-52 && DBL_MIN_EXP == -1021);
CHECK(INFINITY > FLT_MAX && HUGE_VAL > DBL_MAX && M_PI == 0x1.921fb54442d18p1 && M_SQRT1_2 * 2 == M_SQRT2 && M_1_PI * 2 == M_2_PI);
CHECK(numeric_limits<int>::min() == INT_MIN && numeric_limits<uint64_t>::max() == ULLONG_MAX && numeric_limits<int8_t>::lowest() == -128);
CHECK(numeric_limits<bool>::max() && numeric_limits<long long>::digits10 == 18 && numeric_limits<const unsigned>::digits == 32);
CHECK(numeric_limits<float>::lowest() == -FLT_MAX && numeric_limits<double>::infinity() > DBL_MAX && numeric_limits<double>::max_digits10 == 17);
CHECK(is_integral<const short>::value && !is_integral<E>::value && is_signed<float>::value && is_unsigned<bool>::value && !is_signed<S>::value);
CHECK(is_pointer<int *const>::value && !is_pointer<int>::value && is_trivially_copyable<S>::value && is_convertible<int, double>::value);
SAME(make_unsigned_t<E>, unsigned short);
SAME(make_signed_t<const unsigned long>, const long);
SAME(decay_t<const int (&)[2]>, const int *);
SAME(decay_t<const S &>, S);
SAME(common_type_t<char, int, float>, float);
SAME(make_index_sequence<5>, index_sequence<0, 1, 2, 3, 4>);
CHECK(std::clamp(9, 1, 4) == 4 && std::min(2, 3) == 2 && std::max({1, 7, 3}) == 7 && std::min({4, 2, 3}) == 2 && make_pair(1, 2) < make_pair(1, 3));
CHECK(std::min(size_t(3), uint64_t(2)) == 2 && std::max(int64_t(-1), 2L) == 2 && std::max<size_t>(1, uint64_t(2)) == 2 && std::min<long>(1, 2) == 1);

extern "C" __global__ void all(float *x, int64_t n) {
	SAME(decltype(std::sqrt(1.f)), float);
	SAME(decltype(sqrt(2)), double);
	SAME(decltype(std::pow(1.f, 2.0)), double);
	SAME(decltype(std::fmax(1.f, 2.f)), float);
	SAME(decltype(std::abs(1.f)), float);
	std::array<float, 3> a = {1, NAN, 3};
	std::swap(a[0], a.back());
	assert(n > 0);
	std::memcpy(x, a.data(), a.size() * sizeof(float));
	x[3] = std::isnan(x[1]) + fpclassify(x[2]) + std::expf(x[0]) + min(x[0], x[2]) + std::floor(n) + max(1, 2);
	std::printf("%" PRId64 "\n", n);
}
