// What of namespace std reaches a source under nvcc, through the host's <cmath>.
#include <algorithm>
#include <limits>
