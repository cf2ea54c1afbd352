"""Threads for work that Arrow and numpy do without the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

_MOST_THREADS = 8
"""Each holds a block in memory, and one thread that reads a file can't keep more of them busy."""


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, but it works a few items ahead."""
    if isinstance(items, Sized) and len(items) <= 1:  # starting a thread would take longer
        yield from map(function, items)
        return
    threads = min(pa.cpu_count(), _MOST_THREADS)
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
