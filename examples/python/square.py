"""The Python side of libsquare.so, which lies beside this file."""

import atexit
import ctypes
import pathlib
import sys
import weakref
from ctypes import c_char_p, c_size_t, c_void_p, py_object

# CDLL lets go of the interpreter's lock for each call, so Go can delete Python's tensors meanwhile.
_go = ctypes.CDLL(str(pathlib.Path(__file__).resolve().with_name("libsquare.so")))
_free = ctypes.CFUNCTYPE(None, c_void_p)(("free", ctypes.CDLL(None)))
_new_capsule = ctypes.PYFUNCTYPE(py_object, c_size_t, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_size_t, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
_FRESH, _USED = b"dltensor_versioned", b"used_dltensor_versioned"  # a capsule keeps the address of its name
_DEVICE = (2, 0)  # CUDA device 0
_cupy_streams = {}


def _call(function, *arguments):
    """Calls Go with a last argument for the result, which Close ignores."""
    result = c_size_t()
    function.restype = c_void_p
    if error := function(*map(c_size_t, arguments), ctypes.byref(result)):
        text = ctypes.string_at(error).decode()
        _free(error)
        raise BufferError(text)
    return result.value


stream = _call(_go.Start)


class Array:
    """A buffer of Go's, for torch.from_dlpack or cupy.from_dlpack."""

    def __init__(self, handle):
        self._handle = handle
        weakref.finalize(self, _call, _go.Close, handle).atexit = False

    def __dlpack_device__(self):
        return _DEVICE

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if not max_version or max_version[0] < 1 or copy or dl_device not in (None, _DEVICE):
            raise BufferError("only DLPack 1.x is offered, on device 0 and without a copy")
        if cupy := sys.modules.get("cupy"):  # it destroys a stream that nothing refers to, and Go uses it after the tensor's end
            current = cupy.cuda.get_current_stream()
            _cupy_streams.setdefault(current.ptr, current)
        return _new_capsule(_call(_go.Export, self._handle, stream or 0), _FRESH, _go.DestroyCapsule)


def square(x):
    """Returns the squares of any contiguous float32 array on device 0."""
    capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
    tensor = _pointer_of(capsule, _FRESH)
    _rename(capsule, _USED)
    return Array(_call(_go.Square, tensor))


@atexit.register  # a tensor cannot be deleted once the interpreter is gone
def flush():
    """Waits for the releases on both sides, and returns how many objects Go still has open."""
    return _call(_go.Flush)


if __name__ == "__main__":
    import torch

    print(torch.from_dlpack(square(torch.arange(4.0, device="cuda"))).tolist())  # [0.0, 1.0, 4.0, 9.0]
