"""Decodes the next frames while the network works on the present ones, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from queue import Queue
from threading import Event, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(8, max(1, (os.cpu_count() or 1) // 2))


def prefetched_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like map, with a few results worked out ahead by other threads."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def prefetched(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, made a little ahead by another thread. A stalled stream cannot keep the caller from leaving."""
    ready: Queue[tuple[Any, BaseException | None]] = Queue(2)
    abandoned = Event()

    def produce() -> None:
        ending: BaseException = StopIteration()
        try:
            with closing(items):
                for item in items:
                    ready.put((item, None))
                    if abandoned.is_set():
                        return
        except BaseException as error:  # it is raised again in the caller's thread
            ending = error
        ready.put((None, ending))

    producer = Thread(target=produce, daemon=True)
    producer.start()
    try:
        item, ending = ready.get()
        while ending is None:
            yield item
            item, ending = ready.get()
        if not isinstance(ending, StopIteration):
            raise ending
    finally:
        abandoned.set()
        while not ready.empty():  # so that the producer is not left waiting for room
            ready.get()
        producer.join(timeout=1)


def batched(items: Iterable[Item], weight: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Runs of items. A run ends as soon as another like its last would take it over the limit."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += weight(item)
        if total + weight(item) > limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
