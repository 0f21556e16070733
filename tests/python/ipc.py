"""The other process of the IPC test, with the library that its argument names. A handle travels as a line: hex digits, offset, size."""

import sys


class CuPy:
    def __init__(self):
        import cupy

        self.cupy, self.sync = cupy, cupy.cuda.runtime.deviceSynchronize

    def open(self, handle, offset, size):
        cuda = self.cupy.cuda
        memory = cuda.UnownedMemory(cuda.runtime.ipcOpenMemHandle(handle), offset + size, None)
        return self.cupy.ndarray(size // 4, self.cupy.int32, cuda.MemoryPointer(memory, offset))

    def count(self, n):
        return self.cupy.arange(n, dtype=self.cupy.int32)

    def share(self, x):
        from cuda.bindings import driver

        _, base, _ = driver.cuMemGetAddressRange(x.data.ptr)
        return self.cupy.cuda.runtime.ipcGetMemHandle(int(base)), x.data.ptr - int(base)


class PyTorch:
    def __init__(self):
        import torch

        torch.cuda.init()
        self.torch, self.sync = torch, torch.cuda.synchronize

    def open(self, handle, offset, size):
        storage = self.torch.UntypedStorage._new_shared_cuda(0, handle, size, offset, b"", 0, b"", False)
        return self.torch.empty(0, dtype=self.torch.int32, device="cuda").set_(storage)

    def count(self, n):
        return self.torch.arange(n, dtype=self.torch.int32, device="cuda")

    def share(self, x):
        _, handle, _, offset, *_ = x.untyped_storage()._share_cuda_()
        return handle[-64:], offset + x.storage_offset() * x.element_size()


library = {"CuPy": CuPy, "PyTorch": PyTorch}[sys.argv[1]]()

handle, offset, size = input().split()
theirs = library.open(bytes.fromhex(handle), int(offset), int(size))
theirs *= 2
library.sync()

first, ours = library.count(1000), library.count(10)[4:]  # both lie in one allocation
library.sync()
handle, offset = library.share(ours)
print(handle.hex(), offset, 4 * len(ours), flush=True)
input()
print(*ours.tolist(), flush=True)
