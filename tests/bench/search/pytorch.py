"""The search of examples/search in PyTorch: the same requests, batching, precision and answers.

Arguments: FILE DIM K BATCH COUNT. It makes COUNT random unit vectors, and writes them to FILE for the other server. It prints the
queries a second of its bare batch loop, and then its address.

Python parses HTTP on one core a process, so several front ends share the port, and hand the queries to the one process that has the GPU.
"""

import asyncio
import json
import os
import selectors
import socket
import sys
import time

import numpy
import uvloop
from aiohttp import web

FRONT_ENDS = max(1, len(os.sched_getaffinity(0)) // 2)
path, (dim, k, batch, count) = sys.argv[1], map(int, sys.argv[2:])
query_size = 2 * dim
match = numpy.dtype([("row", "<i4"), ("score", "<f4")])


async def front_end(listener, link):
    """Serves HTTP until the link to the GPU's process closes. Answers come back over it in the order of the queries."""
    reader, writer = await asyncio.open_connection(sock=link)
    waiting = asyncio.Queue()

    async def search(request):
        body = await request.read()
        if len(body) != query_size:
            raise web.HTTPBadRequest()
        answer = asyncio.get_running_loop().create_future()
        waiting.put_nowait(answer)
        writer.write(body)
        matches = numpy.frombuffer(await answer, match).tolist()
        return web.Response(text=json.dumps([{"Row": i, "Score": score} for i, score in matches]), content_type="application/json")

    app = web.Application()
    app.router.add_post("/search", search)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    try:
        while True:
            matches = await reader.readexactly(k * match.itemsize)
            waiting.get_nowait().set_result(matches)
    except (asyncio.IncompleteReadError, ConnectionError):
        os._exit(0)


def start_front_ends():
    links, address = [], ("127.0.0.1", 0)
    for _ in range(FRONT_ENDS):
        listener = socket.create_server(address, reuse_port=True)
        address = listener.getsockname()
        ours, theirs = socket.socketpair()
        links.append(ours)
        if os.fork() == 0:
            for link in links:
                link.close()
            uvloop.run(front_end(listener, theirs))
        theirs.close()
        listener.close()
    return links, address


def load():
    import torch

    torch.manual_seed(1)
    vectors = torch.nn.functional.normalize(torch.randn(count, dim, device="cuda")).half()
    vectors.cpu().numpy().tofile(path)
    staging = torch.empty(batch, dim, dtype=torch.half).pin_memory()

    @torch.inference_mode()
    def search(raw):
        n = len(raw) // query_size
        staging.numpy()[:n] = numpy.frombuffer(raw, "<f2").reshape(n, dim)
        scores, rows = torch.mm(staging[:n].cuda(non_blocking=True), vectors.T, out_dtype=torch.float32).topk(k)
        return torch.stack([rows.int(), scores.view(torch.int32)], dim=2).cpu().numpy().tobytes()

    return search, vectors[:batch].cpu().numpy().tobytes()


def bare_rate(search, raw):
    for _ in range(5):
        search(raw)
    start, rounds = time.perf_counter(), 100
    for _ in range(rounds):
        search(raw)
    return rounds * batch / (time.perf_counter() - start)


def serve(search, links):
    """Searches for whatever has arrived, a batch at a time."""
    selector, partial = selectors.DefaultSelector(), {link: b"" for link in links}
    for link in links:
        selector.register(link, selectors.EVENT_READ)
    queries, senders, size = bytearray(), [], k * match.itemsize
    while True:
        for key, _ in selector.select(0 if senders else None):
            data = partial[key.fileobj] + key.fileobj.recv(1 << 18)
            n = len(data) // query_size
            queries += data[: n * query_size]
            senders += [key.fileobj] * n
            partial[key.fileobj] = data[n * query_size :]
        if senders:
            answers, replies = search(queries[: batch * query_size]), {}
            for i, link in enumerate(senders[:batch]):
                replies.setdefault(link, []).append(answers[i * size : (i + 1) * size])
            for link, parts in replies.items():
                link.sendall(b"".join(parts))
            del queries[: batch * query_size], senders[:batch]


links, (host, port) = start_front_ends()  # before CUDA starts, which does not survive a fork
search, sample = load()
print(bare_rate(search, sample))
print(f"serving at http://{host}:{port}", flush=True)
serve(search, links)
