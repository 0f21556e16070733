"""Times the Python peers that the arguments name, each allocating and freeing 10 bytes.

A request is a line, "PEER version" or "PEER COUNT". The reply is "ok" and the version or the nanoseconds, or else an error.
Each statement drops its result, which frees the memory by the peer's quickest way.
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


def load(name):
    try:
        version, timer, drain = {"cuda.core": cuda_core, "CuPy": cupy_pool, "PyTorch": pytorch}[name]()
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
