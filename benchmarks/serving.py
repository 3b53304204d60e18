"""`nep serve` beside scikit-learn behind the same server library, with one article in each request.

The clients talk only to servers that this file starts on 127.0.0.1. They write requests that are made in
advance, on one thread, so that they leave the processor to the server.
"""

import asyncio
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from harness import ENVIRONMENT, PEERS, Bench, model_file, table, training

CLIENTS = 32
RACE_REQUESTS = 4_000
MEMORY_REQUESTS, MEMORY_STEPS = 100_000, 5
REPLY_SECONDS = 60  # after which a run is given up
SERVERS = {
    "nep": f"nep serve {model_file('nep')} --port 0",
    "sklearn-word": f"{PEERS} serve {model_file('sklearn-word')}",
}


@dataclass(frozen=True)
class Load:
    requests_a_second: float
    median_ms: float
    slow_ms: float  # the 99th percentile
    cpu_ms: float  # of the server, for each request


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def megabytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def load(self, requests: list[bytes], count: int, clients: int = CLIENTS) -> Load:
        """Each client sends its next request as soon as it has the reply to the last."""
        remaining = islice(cycle(requests), count)
        waits: list[float] = []

        async def client() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            for request in remaining:
                sent = time.perf_counter()
                writer.write(request)
                async with asyncio.timeout(REPLY_SECONDS):
                    head = await reader.readuntil(b"\r\n\r\n")
                    body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                if not head.startswith(b"HTTP/1.1 200") or b'"pred"' not in body:
                    raise SystemExit(f"a request failed: {(head + body)[:500]!r}")
                waits.append(1000 * (time.perf_counter() - sent))
            writer.close()

        async def together() -> None:
            await asyncio.gather(*(client() for _ in range(clients)))

        started, cpu_before = time.perf_counter(), self.cpu_seconds()
        asyncio.run(together())
        seconds, cpu = time.perf_counter() - started, self.cpu_seconds() - cpu_before
        percentiles = statistics.quantiles(waits, n=100)
        return Load(count / seconds, percentiles[49], percentiles[98], 1000 * cpu / count)


@contextmanager
def _started(bench: Bench, command: str) -> Iterator[Server]:
    words = ["bash", "-c", f"exec {command}"]
    with subprocess.Popen(words, cwd=bench.work, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            if not (port := re.search(r"listening on http://127\.0\.0\.1:(\d+)", line)):
                raise SystemExit(f"{command}\n{line}")
            yield Server(process.pid, int(port[1]))
        finally:
            process.terminate()


def serving(bench: Bench) -> None:
    bench.unpack("nepali20")
    head = b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    requests = [head % len(line) + line for line in (bench.work / "nepali20.test").read_bytes().splitlines()]
    for tool in SERVERS:
        bench.time(training(tool, "nepali20"))
    with ExitStack() as stack:
        servers = {tool: stack.enter_context(_started(bench, command)) for tool, command in SERVERS.items()}
        table(
            f"Serving nepali20's articles (the target, with {CLIENTS} clients: twice the peer's requests a second)",
            [
                "Clients",
                "Server",
                "Requests a second",
                "Times the peer's",
                "Median",
                "99th percentile",
                "CPU a request",
            ],
            (row for clients in (CLIENTS, 1) for row in _race(servers, requests, clients, bench.repeats)),
        )
    with _started(bench, SERVERS["nep"]) as server:
        table("Memory of nep serve (the target: flat)", ["Requests so far", "Memory"], _memory(server, requests))


def _race(servers: dict[str, Server], requests: list[bytes], clients: int, repeats: int) -> Iterator[list[object]]:
    """The middle run of alternating runs, so that a busy moment falls on every contestant."""
    count = RACE_REQUESTS if clients > 1 else len(requests)
    runs = [{tool: server.load(requests, count, clients) for tool, server in servers.items()} for _ in range(repeats)]
    middle = {
        tool: sorted((run[tool] for run in runs), key=lambda load: load.requests_a_second)[repeats // 2]
        for tool in servers
    }
    for tool, load in middle.items():
        ratio = load.requests_a_second / middle["sklearn-word"].requests_a_second
        times = (f"{ms:.2f} ms" for ms in (load.median_ms, load.slow_ms, load.cpu_ms))
        yield [clients, tool, f"{load.requests_a_second:,.0f}", f"{ratio:.2f}", *times]


def _memory(server: Server, requests: list[bytes]) -> Iterator[list[str]]:
    step = MEMORY_REQUESTS // MEMORY_STEPS
    yield ["0", f"{server.megabytes()} MB"]
    for done in range(step, MEMORY_REQUESTS + 1, step):
        server.load(requests, step)
        yield [f"{done:,}", f"{server.megabytes()} MB"]
