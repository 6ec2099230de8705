"""Work on several threads, for kernels and NumPy, which both let go of the interpreter."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numba

Part = TypeVar("Part")
Found = TypeVar("Found")


def in_threads(
    work: Callable[[Part], Found], parts: Iterable[Part], threads: int, ahead: int | None = None
) -> Generator[Found, None, None]:
    """Yield the work on each part, in order. Beyond one for each thread, `ahead` more may wait."""
    # The first part makes whatever the others share.
    yield from map(work, islice(parts := iter(parts), 1 if threads > 1 else None))
    if not (first := list(islice(parts, threads + (threads if ahead is None else ahead)))):
        return
    pool = ThreadPoolExecutor(threads, "seesaw", numba.set_num_threads, (numba.get_num_threads(),))
    try:
        waiting = deque(pool.submit(work, part) for part in first)
        first.clear()
        for part in parts:
            yield waiting.popleft().result()
            waiting.append(pool.submit(work, part))
        yield from (each.result() for each in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
