"""Times CuPy, and PyTorch's topk, on the cases of cases.go. It prints lines as cub.cu does."""

import statistics
import sys
import time

import cupy as cp
import torch

n = int(sys.argv[1])


def measure(name, kind, call):
    times = []
    for _ in range(6):
        cp.cuda.Device().synchronize()
        before = time.perf_counter()
        call()
        cp.cuda.Device().synchronize()
        times.append(time.perf_counter() - before)
    print(name, kind, n, statistics.median(times[1:]) * 1e6, sep="\t")


generate = cp.ElementwiseKernel("int32 kind", "uint64 wide, uint32 narrow, float32 value, bool mask", """
    unsigned long long h = (i + 1) * 0x9e3779b97f4a7c15;
    h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9;
    h = (h ^ h >> 27) * 0x94d049bb133111eb;
    h ^= h >> 31;
    unsigned long long keys[] = {h, 0x700000007, h % 16 * 0x1111111111111111, i / 50 * (4293 * 0x100000001ull)};
    wide = keys[kind];
    narrow = keys[kind] >> 32;
    value = (h >> 8 & 0xffffff) / 16777216.0f;
    mask = narrow & 1;
""")


def six_steps(keys, values):
    mask = values > 0.5
    keys, values = keys[mask], values[mask]
    totals = values.sum().item(), values.min().item(), values.max().item()
    running = cp.cumsum(values, dtype=cp.float64)
    order = cp.argsort(keys)
    keys, values = keys[order], values[order]
    starts = cp.flatnonzero(cp.concatenate((cp.ones(1, bool), keys[1:] != keys[:-1])))
    groups, sums = keys[starts], cp.add.reduceat(values, starts)
    return totals, running, groups, cp.argsort(sums)[-100:]


wide, narrow, values, mask = (cp.empty(n, t) for t in (cp.uint64, cp.uint32, cp.float32, bool))
for number, kind in enumerate(["uniform", "all equal", "16 keys", "sorted"]):
    generate(number, wide, narrow, values, mask)
    signed = torch.from_dlpack(narrow.view(cp.int32))
    measure("sum, float32", kind, values.sum)
    measure("prefix sum, float32", kind, values.cumsum)
    measure("select", kind, lambda: values[mask])
    measure("sort, uint32", kind, lambda: cp.sort(narrow))
    measure("sort, uint64", kind, lambda: cp.sort(wide))
    measure("top 100", kind, lambda: torch.topk(signed, 100))
    keys = narrow % 1_000_000
    measure("six steps", kind, lambda: six_steps(keys, values))
