static __constant__ int gain[2];
