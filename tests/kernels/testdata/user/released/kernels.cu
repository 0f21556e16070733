struct View {
	const int *data;
	int index;
};

enum class Mode : int { single = 1, Double = 2 };

__constant__ int offset;

__global__ void pick(int *out, View view, Mode mode) { *out = view.data[view.index] * int(mode); }

__global__ void poke(void *p) { *(char *)p = 7; }
