"""Does in CuPy what start.go does in core, with the source in the file that the argument names, and prints the nanoseconds."""

import sys
import time

import cupy
import numpy

x = cupy.asarray(numpy.ones(256, numpy.uint32))
cupy.cuda.runtime.deviceSynchronize()
start = time.perf_counter_ns()
with open(sys.argv[1]) as file:
    cupy.RawKernel(file.read(), "sum")((1,), (256,), (x,))
cupy.cuda.runtime.deviceSynchronize()
took = time.perf_counter_ns() - start
assert x.get()[0] == 256
print(took)
