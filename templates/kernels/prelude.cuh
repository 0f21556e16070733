// What the lines that `cudagen kernels` appends to a source are written with. The source's macros are still defined here,
// so every name has a prefix. Values are enumerators, since a static member would become a variable of the module.

// A source may even define a keyword, as in #define double float.
typedef decltype(true) cudagen_bool;
typedef decltype('a') cudagen_char;
typedef decltype(1) cudagen_int;
typedef decltype(1ll) cudagen_i64;
typedef decltype(1ull) cudagen_u64;
typedef decltype(1.0) cudagen_double;

// Without a function of external linkage, the compiler puts its process ID in the symbols of an unnamed namespace.
extern "C" __device__ void cudagen_anchor() {}

// The appended lines are explicit instantiations, in whose arguments private members may be named.
template <cudagen_int cudagen_N, cudagen_bool cudagen_holds> struct cudagen_fact {
	static_assert(cudagen_holds, "the generated Go package would not match this build");
};

template <class cudagen_A, class cudagen_B> struct cudagen_same { enum { cudagen_value = 0 }; };
template <class cudagen_A> struct cudagen_same<cudagen_A, cudagen_A> { enum { cudagen_value = 1 }; };

template <class cudagen_T> struct cudagen_strip { typedef cudagen_T cudagen_type; };
template <class cudagen_T> struct cudagen_strip<const volatile cudagen_T> { typedef cudagen_T cudagen_type; };
template <class cudagen_T> struct cudagen_strip<cudagen_T &> : cudagen_strip<const volatile cudagen_T> {};
template <class cudagen_T> using cudagen_bare = typename cudagen_strip<const volatile cudagen_T>::cudagen_type;
// What a pointer points to, or the element of an array.
template <class cudagen_T> using cudagen_inner = cudagen_bare<decltype(**(cudagen_T *)0)>;

template <class...> struct cudagen_list;
template <class... cudagen_P> __device__ cudagen_list<cudagen_P...> *cudagen_params(void (*)(cudagen_P...));

// A letter for the kind of a type: bool, float, signed or unsigned integer, pointer, array, or none.
template <class cudagen_T, cudagen_bool = __is_class(cudagen_T) || __is_union(cudagen_T) || __is_enum(cudagen_T), class = void>
struct cudagen_kind { enum { cudagen_value = 0 }; };
template <class cudagen_T> struct cudagen_kind<cudagen_T, false, decltype(void(*(cudagen_T *)0 * 2))> {
	enum { cudagen_value = cudagen_T(2) == cudagen_T(1) ? 'b' : cudagen_T(0.5) > 0 ? 'f' : cudagen_T(-1) < 0 ? 'i' : 'u' };
};
template <class cudagen_T> struct cudagen_kind<cudagen_T *, false> { enum { cudagen_value = 'p' }; };
template <class cudagen_T> struct cudagen_kind<cudagen_T *__restrict__, false> { enum { cudagen_value = 'p' }; };
template <class cudagen_T, decltype(sizeof 0) cudagen_N> struct cudagen_kind<cudagen_T[cudagen_N], false> { enum { cudagen_value = 'a' }; };
template <class cudagen_T, cudagen_char cudagen_letter, decltype(sizeof 0) cudagen_size> struct cudagen_is {
	enum { cudagen_value = cudagen_kind<cudagen_T>::cudagen_value == cudagen_letter && sizeof(cudagen_T) == cudagen_size };
};

template <class cudagen_T, cudagen_bool = __is_enum(cudagen_T)> struct cudagen_signed { enum { cudagen_value = 0 }; };
template <class cudagen_T> struct cudagen_signed<cudagen_T, true> { enum { cudagen_value = (__underlying_type(cudagen_T))-1 < 0 }; };

// An alignment of 0 is a type that is never defined.
template <class cudagen_T, class = void> struct cudagen_align { enum { cudagen_value = 0 }; typedef cudagen_char cudagen_type; };
template <class cudagen_T> struct cudagen_align<cudagen_T, decltype(void(sizeof(cudagen_T)))> {
	enum { cudagen_value = alignof(cudagen_T) };
	typedef cudagen_T cudagen_type;
};

// Debug information has the members of a struct only if some code depends on them.
template <cudagen_int cudagen_N, cudagen_int cudagen_A, cudagen_int cudagen_S, class cudagen_T> struct cudagen_probe {
	typedef typename cudagen_align<cudagen_T>::cudagen_type *cudagen_pointer;
	static __device__ __attribute__((used)) cudagen_pointer cudagen_run(cudagen_T *, cudagen_pointer cudagen_p) { return cudagen_p + 1; }
};

// The value of a constant, as a type: a letter for its kind, with 'g' for a float of 4 bytes, and its digits. Those of a
// floating-point number are to be multiplied by two to the power of the exponent.
template <cudagen_int cudagen_letter, cudagen_u64 cudagen_D, cudagen_int cudagen_E> struct cudagen_number {};
template <class cudagen_T, cudagen_bool = __is_enum(cudagen_T)> struct cudagen_letter_of {
	enum { cudagen_kind_of = cudagen_kind<cudagen_T>::cudagen_value };
	enum { cudagen_value = sizeof(cudagen_T) > 8 && cudagen_kind_of != 'f' ? 0 : cudagen_kind_of == 'f' && sizeof(cudagen_T) == 4 ? 'g' : cudagen_int(cudagen_kind_of) };
};
template <class cudagen_T> struct cudagen_letter_of<cudagen_T, true> { enum { cudagen_value = cudagen_signed<cudagen_T>::cudagen_value ? 'i' : 'u' }; };

// The exponent that makes a positive number an integer of 53 bits. Large steps keep the recursion shallow.
__host__ __device__ constexpr cudagen_int cudagen_exponent_of(cudagen_double cudagen_x) {
	return cudagen_x >= 4294967296.0 ? cudagen_exponent_of(cudagen_x / 4294967296.0) + 32
		: cudagen_x >= 2 ? cudagen_exponent_of(cudagen_x / 2) + 1
		: cudagen_x < 1 ? cudagen_exponent_of(cudagen_x * 4294967296.0) - 32 : -52;
}
__host__ __device__ constexpr cudagen_i64 cudagen_digits_of(cudagen_double cudagen_x) {
	return cudagen_x >= 4294967296.0 ? cudagen_digits_of(cudagen_x / 4294967296.0)
		: cudagen_x >= 2 ? cudagen_digits_of(cudagen_x / 2)
		: cudagen_x < 1 ? cudagen_digits_of(cudagen_x * 4294967296.0) : (cudagen_i64)(cudagen_x * 4503599627370496.0);
}
template <class cudagen_T, cudagen_int cudagen_letter = cudagen_letter_of<cudagen_T>::cudagen_value,
	cudagen_int = cudagen_letter == 'f' || cudagen_letter == 'g' ? 2 : cudagen_letter == 'i' || cudagen_letter == 'u' || cudagen_letter == 'b'>
struct cudagen_read {
	static __host__ __device__ constexpr cudagen_u64 cudagen_digits(const cudagen_T &) { return 0; }
	static __host__ __device__ constexpr cudagen_int cudagen_exponent(const cudagen_T &) { return 0; }
};
template <class cudagen_T, cudagen_int cudagen_letter> struct cudagen_read<cudagen_T, cudagen_letter, 1> {
	static __host__ __device__ constexpr cudagen_u64 cudagen_digits(cudagen_T cudagen_x) { return (cudagen_u64)cudagen_x; }
	static __host__ __device__ constexpr cudagen_int cudagen_exponent(cudagen_T) { return 0; }
};
template <class cudagen_T, cudagen_int cudagen_letter> struct cudagen_read<cudagen_T, cudagen_letter, 2> {
	static __host__ __device__ constexpr cudagen_bool cudagen_finite(cudagen_double cudagen_x) { return cudagen_x <= 1.7976931348623157e308 && cudagen_x >= -1.7976931348623157e308; }
	static __host__ __device__ constexpr cudagen_u64 cudagen_digits(cudagen_double cudagen_x) {
		return (cudagen_u64)(!cudagen_finite(cudagen_x) || cudagen_x == 0 ? 0 : cudagen_x < 0 ? -cudagen_digits_of(-cudagen_x) : cudagen_digits_of(cudagen_x));
	}
	// No finite number has an exponent of 9999.
	static __host__ __device__ constexpr cudagen_int cudagen_exponent(cudagen_double cudagen_x) {
		return !cudagen_finite(cudagen_x) ? 9999 : cudagen_x == 0 ? 0 : cudagen_exponent_of(cudagen_x < 0 ? -cudagen_x : cudagen_x);
	}
};
#define cudagen_number_of(cudagen_x) cudagen_number<cudagen_letter_of<cudagen_bare<decltype(cudagen_x)> >::cudagen_value, \
	cudagen_read<cudagen_bare<decltype(cudagen_x)> >::cudagen_digits(cudagen_x), cudagen_read<cudagen_bare<decltype(cudagen_x)> >::cudagen_exponent(cudagen_x)>

// Its symbol tells the value.
template <cudagen_int cudagen_N, class cudagen_T> struct cudagen_constant {
	static __device__ __attribute__((used)) void cudagen_run() {}
};
