"""Work on several threads, for kernels and NumPy, which both let go of the interpreter."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Part = TypeVar("Part")
Found = TypeVar("Found")


def in_threads(
    work: Callable[[Part], Found], parts: Sequence[Part], threads: int
) -> Generator[Found, None, None]:
    """Yield the work on each part, in order. Only a few parts are done ahead of their reader."""
    # The first part makes whatever the others share.
    yield from map(work, parts[: 1 if threads > 1 else None])
    if threads == 1 or not parts[1:]:
        return
    pool = ThreadPoolExecutor(threads, "seesaw", numba.set_num_threads, (numba.get_num_threads(),))
    try:
        waiting = deque(pool.submit(work, part) for part in parts[1 : 1 + 2 * threads])
        for part in parts[1 + 2 * threads :]:
            yield waiting.popleft().result()
            waiting.append(pool.submit(work, part))
        yield from (each.result() for each in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
