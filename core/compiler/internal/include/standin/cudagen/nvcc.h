// What nvcc declares without being asked, through the headers that it includes itself.
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
