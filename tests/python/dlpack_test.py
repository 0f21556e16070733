"""PyTorch and CuPy against examples/python. Each test of order holds a stream up, so that work which did not wait would come first."""

import gc
import threading
import unittest

import cupy
import numpy
import torch

import square

N = 1 << 20


def stall(handle):
    """Keeps a stream busy for about a quarter of a second, and returns an event that follows."""
    with torch.cuda.stream(torch.cuda.ExternalStream(handle) if handle else torch.cuda.default_stream()):
        torch.cuda._sleep(500_000_000)
        return torch.cuda.current_stream().record_event()


def from_go(value):
    return square.square(torch.full((N,), value, dtype=torch.float32, device="cuda"))


class Cases:
    def setUp(self):
        # Loading a kernel or growing a pool may wait for the whole device, so all that is done before anything is stalled.
        self.stream, self.handle = self.new_stream()
        self.enterContext(self.stream)
        stall(self.handle)
        x = self.full(1)
        x += 1
        warm = [self.take(square.square(x)) + 0 for _ in range(4)] + [from_go(1) for _ in range(4)]
        self.expect(warm[0], 4)
        del warm, x
        self.tearDown()

    def tearDown(self):
        gc.collect()
        self.assertEqual(square.flush(), 0, "Go has objects open")
        torch.cuda.synchronize()

    def expect(self, x, value):
        self.assertEqual((float(x.min()), float(x.max())), (value, value))

    def test_shapes_and_views(self):
        base = self.array(numpy.arange(24, dtype="float32"))
        for x in base, base.reshape(2, 3, 4), base[5:11].reshape(3, 1, 2), base[7], base[:0].reshape(0, 3):
            y = self.take(square.square(x))
            self.assertEqual((tuple(y.shape), y.tolist()), (tuple(x.shape), (x * x).tolist()))

    def test_an_export_is_no_copy(self):
        y = from_go(3)
        first, second = self.take(y), self.take(y)
        first += 1
        self.expect(second, 10)

    def test_an_import_is_no_copy(self):
        x = self.full(2)
        busy = stall(square.stream)
        y = square.square(x)
        x += 1  # a race, which the stall decides
        self.stream_sync()
        self.assertFalse(busy.query())
        self.expect(self.take(y), 9)

    def test_go_waits_for_the_producer(self):
        x = self.full(1)
        busy = stall(self.handle)
        x += 4
        y = square.square(x)
        self.assertFalse(busy.query(), "the host waited")
        self.expect(self.take(y), 25)

    def test_the_consumer_waits_for_go(self):
        x = self.full(6)
        busy = stall(square.stream)
        y = self.take(square.square(x))
        self.assertFalse(busy.query(), "the host waited")
        self.expect(y, 36)

    def test_the_producers_memory_outlives_gos_work(self):
        before = self.in_use()
        x = self.full(7)
        busy = stall(square.stream)
        y = square.square(x)
        del x
        self.assertEqual(self.in_use(), before + 4 * N)
        self.full(0)  # which would be given the same memory
        self.assertFalse(busy.query())
        self.expect(self.take(y), 49)
        square.flush()
        self.assertEqual(self.in_use(), before)

    def test_gos_memory_outlives_the_consumers_work(self):
        zeros, y = self.full(0), self.take(from_go(8))
        zeros = zeros.__dlpack__(stream=square.stream, max_version=(1, 0))  # now, so that Go will not wait for the stall
        ready = type("Ready", (), {"__dlpack__": lambda self, **_: zeros})()
        self.stream_sync()
        self.assertGreater(square.flush(), 0)
        busy = stall(self.handle)
        copy = y + 0
        del y
        threading.Event().wait(0.03)  # for a release that came too early
        square.square(ready)  # which would be given the same memory
        torch.cuda.ExternalStream(square.stream).synchronize()
        self.assertFalse(busy.query(), "deleting the tensor held up the host or Go's stream")
        self.expect(copy, 64)

    def test_what_go_refuses_is_given_back(self):
        before = self.in_use()
        for make, why in [
            (lambda: self.array([1, 2]), "holds int64, not float32"),
            (lambda: self.full(1)[::2], "not contiguous"),
            (lambda: self.full(1).reshape(1024, -1).T, "not contiguous"),
        ]:
            with self.assertRaisesRegex(BufferError, why):
                square.square(make())
        gc.collect()
        self.assertEqual(self.in_use(), before)

    def test_a_capsule_that_nobody_takes(self):
        for stream in None, 1, 2, -1, self.handle:
            from_go(1).__dlpack__(stream=stream, max_version=(1, 0))

    def test_threads(self):
        def work(value):
            with self.new_stream()[0]:
                sums[value] = [float(self.take(square.square(self.full(value))).max()) for _ in range(25)]

        sums = {}
        threads = [threading.Thread(target=work, args=[value]) for value in range(8)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(sums, {value: [value * value] * 25 for value in range(8)})

    def stream_sync(self):
        (torch.cuda.ExternalStream(self.handle) if self.handle else torch.cuda.default_stream()).synchronize()


class PyTorch(Cases, unittest.TestCase):
    take, in_use = staticmethod(torch.from_dlpack), staticmethod(torch.cuda.memory_allocated)

    def new_stream(self):
        stream = torch.cuda.Stream()
        return torch.cuda.stream(stream), stream.cuda_stream

    def array(self, values):
        return torch.tensor(values, device="cuda")

    def full(self, value):
        return torch.full((N,), value, dtype=torch.float32, device="cuda")


class PyTorchDefaultStream(PyTorch):
    def new_stream(self):
        return torch.cuda.stream(torch.cuda.default_stream()), 0

    def test_host_memory_is_refused(self):
        on_host = type("OnHost", (), {"__dlpack__": lambda self, **_: torch.ones(3).__dlpack__(max_version=(1, 0))})()
        with self.assertRaisesRegex(BufferError, "move it to the GPU"):
            square.square(on_host)

    def test_a_tensor_that_ends_during_a_capture(self):
        stream, graph, x = torch.cuda.Stream(), torch.cuda.CUDAGraph(), self.full(1)
        with torch.cuda.stream(stream):
            y = self.take(from_go(2))
        with torch.cuda.graph(graph, stream=stream):
            del y
            threading.Event().wait(0.05)
            x += 1
        graph.replay()
        self.expect(x, 2)


class CuPy(Cases, unittest.TestCase):
    take, array = staticmethod(cupy.from_dlpack), staticmethod(cupy.array)

    def new_stream(self):
        stream = cupy.cuda.Stream(non_blocking=True)
        return stream, stream.ptr

    def full(self, value):
        return cupy.full(N, value, cupy.float32)

    def in_use(self):
        return cupy.get_default_memory_pool().used_bytes()

    def test_managed_memory(self):
        x = cupy.ndarray(100, cupy.float32, cupy.cuda.malloc_managed(400))
        x.fill(3)
        self.expect(self.take(square.square(x)), 9)


if __name__ == "__main__":
    unittest.main(verbosity=2)
