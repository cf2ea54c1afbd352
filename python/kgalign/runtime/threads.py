"""Threads for work that Arrow and numpy do without the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

_FEW_ROWS = 1000  # starting a thread would take longer
_MOST_THREADS = 8
"""Each holds a block in memory, and one thread that reads a file can't keep more of them busy."""


def in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], rows: int = _FEW_ROWS + 1
) -> Iterator[R]:
    """Like `map`, but it works a few items ahead. Each has so many `rows`, if that is known."""
    if rows <= _FEW_ROWS or (isinstance(items, Sized) and len(items) <= 1):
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


def begun[R](work: Callable[[], R], rows: int = _FEW_ROWS + 1) -> Callable[[], R]:
    """Start work on so many rows beside the caller's own. What is returned waits for its result."""
    if rows <= _FEW_ROWS:
        return work
    worker = ThreadPoolExecutor(1)
    running = worker.submit(work)
    worker.shutdown(wait=False)
    return running.result
