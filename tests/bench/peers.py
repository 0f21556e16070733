"""Times the Python peers that the arguments name. A bare library allocates and frees 10 bytes, and LIBRARY:CASE does something else.

A request is a line, "PEER version" or "PEER COUNT". The reply is "ok" and the version or the nanoseconds, or else an error.
An allocation drops its result, which frees the memory by the peer's quickest way.
"""

import os
import sys
import timeit


def cuda_core():
    import cuda.core
    from cuda.bindings import driver

    def checked(status, *results):
        if int(status) != 0:
            raise RuntimeError(repr(status))
        return results

    gpu = cuda.core.Device(0)
    gpu.set_current()
    stream = gpu.create_stream()
    resource = cuda.core.DeviceMemoryResource(gpu.device_id)
    # The resource is the device's current pool, which has to keep its memory as Go's does.
    (pool,) = checked(*driver.cuDeviceGetMemPool(gpu.device_id))
    threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    checked(*driver.cuMemPoolSetAttribute(pool, threshold, driver.cuuint64_t(2**64 - 1)))
    names = {"allocate": resource.allocate, "stream": stream}
    return cuda.core.__version__, timeit.Timer("allocate(10, stream=stream)", globals=names), stream.sync


def cupy_pool():
    import cupy

    timer = timeit.Timer("alloc(10)", globals={"alloc": cupy.cuda.alloc})
    return cupy.__version__, timer, cupy.cuda.runtime.deviceSynchronize


def pytorch():
    import torch

    names = {"empty": torch.empty, "byte": torch.uint8, "gpu": torch.device("cuda", 0)}
    return torch.__version__, timeit.Timer("empty(10, dtype=byte, device=gpu)", globals=names), torch.cuda.synchronize


def cupy_gemm(size):
    import cupy

    a, b, c = (cupy.random.standard_normal((size, size), dtype=cupy.float32) for _ in range(3))
    timer = timeit.Timer("matmul(a, b, out=c)", globals={"matmul": cupy.matmul, "a": a, "b": b, "c": c})
    return cupy.__version__, timer, cupy.cuda.runtime.deviceSynchronize


def pytorch_gemm(size, dtype, wait):
    import torch

    def once_finished():
        torch.cuda.synchronize()
        return timeit.default_timer()

    torch.set_float32_matmul_precision("highest")  # no TF32
    a, b, c = (torch.randn(size, size, dtype=getattr(torch, dtype), device="cuda") for _ in range(3))
    clock = once_finished if wait else timeit.default_timer
    timer = timeit.Timer("mm(a, b, out=c)", timer=clock, globals={"mm": torch.mm, "a": a, "b": b, "c": c})
    return torch.__version__, timer, torch.cuda.synchronize


PEERS = {
    "cuda.core": cuda_core,
    "CuPy": cupy_pool,
    "CuPy:gemm-small": lambda: cupy_gemm(64),
    "PyTorch": pytorch,
    "PyTorch:gemm-small": lambda: pytorch_gemm(64, "float32", wait=False),
    "PyTorch:gemm-float32": lambda: pytorch_gemm(4096, "float32", wait=True),
    "PyTorch:gemm-bfloat16": lambda: pytorch_gemm(4096, "bfloat16", wait=True),
}


def load(name):
    try:
        version, timer, drain = PEERS[name]()
        timer.timeit(1)  # a peer may put off its start until now
        return version, timer, drain
    except Exception as error:
        return error


def answer(peer, request):
    if isinstance(peer, Exception):
        raise peer
    version, timer, drain = peer
    if request == "version":
        return version
    seconds = timer.timeit(int(request))
    drain()
    return round(seconds * 1e9)


def serve():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that what a library prints is not taken for a reply
    peers = {name: load(name) for name in sys.argv[1:]}
    for line in sys.stdin:
        name, request = line.split()
        try:
            reply = f"ok {answer(peers[name], request)}"
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"
        print(*reply[:300].split(), file=replies, flush=True)


serve()
