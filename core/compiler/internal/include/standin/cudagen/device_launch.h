// What a kernel needs in order to launch another. NVRTC 12 has it built in.
#include <cuda_runtime.h>
