// What the lines that `cudagen kernels` appends to a source are written with. The source's macros are still defined here,
// so every name has a prefix. Values are enumerators, since a static member would become a variable of the module.

// Without a function of external linkage, the compiler puts its process ID in the symbols of an unnamed namespace.
extern "C" __device__ void cudagen_anchor() {}

// The appended lines are explicit instantiations, in whose arguments private members may be named.
template <int cudagen_N, bool cudagen_holds> struct cudagen_fact {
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
template <class cudagen_T, bool = __is_class(cudagen_T) || __is_union(cudagen_T) || __is_enum(cudagen_T), class = void>
struct cudagen_kind { enum { cudagen_value = 0 }; };
template <class cudagen_T> struct cudagen_kind<cudagen_T, false, decltype(void(*(cudagen_T *)0 * 2))> {
	enum { cudagen_value = cudagen_T(2) == cudagen_T(1) ? 'b' : cudagen_T(0.5) > 0 ? 'f' : cudagen_T(-1) < 0 ? 'i' : 'u' };
};
template <class cudagen_T> struct cudagen_kind<cudagen_T *, false> { enum { cudagen_value = 'p' }; };
template <class cudagen_T> struct cudagen_kind<cudagen_T *__restrict__, false> { enum { cudagen_value = 'p' }; };
template <class cudagen_T, decltype(sizeof 0) cudagen_N> struct cudagen_kind<cudagen_T[cudagen_N], false> { enum { cudagen_value = 'a' }; };
template <class cudagen_T, char cudagen_letter, decltype(sizeof 0) cudagen_size> struct cudagen_is {
	enum { cudagen_value = cudagen_kind<cudagen_T>::cudagen_value == cudagen_letter && sizeof(cudagen_T) == cudagen_size };
};

template <class cudagen_T, bool = __is_enum(cudagen_T)> struct cudagen_signed { enum { cudagen_value = 0 }; };
template <class cudagen_T> struct cudagen_signed<cudagen_T, true> { enum { cudagen_value = (__underlying_type(cudagen_T))-1 < 0 }; };

// An alignment of 0 is a type that is never defined.
template <class cudagen_T, class = void> struct cudagen_align { enum { cudagen_value = 0 }; typedef char cudagen_type; };
template <class cudagen_T> struct cudagen_align<cudagen_T, decltype(void(sizeof(cudagen_T)))> {
	enum { cudagen_value = alignof(cudagen_T) };
	typedef cudagen_T cudagen_type;
};

// Debug information has the members of a struct only if some code depends on them.
template <int cudagen_N, int cudagen_A, int cudagen_S, class cudagen_T> struct cudagen_probe {
	typedef typename cudagen_align<cudagen_T>::cudagen_type *cudagen_pointer;
	static __device__ __attribute__((used)) cudagen_pointer cudagen_run(cudagen_T *, cudagen_pointer cudagen_p) { return cudagen_p + 1; }
};
