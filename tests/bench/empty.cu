__global__ void four(char *x, char *y, float scale, int count) {}

#define FOUR(n) char a##n, double b##n, short c##n, int d##n
__global__ void wide(char *x, FOUR(0), FOUR(1), FOUR(2), FOUR(3), FOUR(4), FOUR(5), FOUR(6), FOUR(7)) {}
