"""Spreads frames over a thread, local processes or Ray actors.

Each worker keeps to one clip at a time, because a clip's frames share a scene that is costly to make.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import Any

import cv2
import loky

from uavlit.errors import UserError
from uavlit.io.cluster import ray_cluster
from uavlit.io.process import exit_with
from uavlit.simulation.config import SimConfig
from uavlit.simulation.frames import Frame, FrameMaker
from uavlit.simulation.style import Style

Worker = Callable[[int], Future[Frame]]

_maker: FrameMaker  # in a worker process


def make_frames(config: SimConfig, style: Style, clips: Iterator[Iterable[int]]) -> Generator[Frame, None, None]:
    """The frames with these numbers, in the order in which they are finished."""
    with ExitStack() as stack:
        if config.address:
            cores = int(stack.enter_context(ray_cluster(config.address)).cluster_resources().get("CPU", 1))
            count = min(config.workers or cores, cores)  # an actor that has no core would wait for ever
        else:
            count = config.workers or (1 if config.backend == "airsim" else loky.cpu_count())
        first_clips = list(islice(clips, count))
        start = _actor if config.address else _process if len(first_clips) > 1 else _thread
        running: dict[Future[Frame], tuple[Worker, Iterator[int]]] = {}

        def give_work(worker: Worker, queue: Iterator[int]) -> None:
            for index in islice(queue, 1):
                running[worker(index)] = worker, queue

        for clip in first_clips:
            give_work(start(config, style, stack), chain(clip, chain.from_iterable(clips)))
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    frame = future.result()
                except BrokenExecutor:
                    raise UserError(
                        "A worker was killed, perhaps for lack of memory. The finished frames are kept: "
                        "run again with --resume and fewer --workers."
                    ) from None
                give_work(*running.pop(future))
                yield frame


def _thread(config: SimConfig, style: Style, stack: ExitStack) -> Worker:
    """A thread, because AirSim's client cannot run inside a notebook's event loop."""
    executor, maker = stack.enter_context(ThreadPoolExecutor(1)), FrameMaker(config, style)
    stack.callback(lambda: executor.submit(maker.close).result())
    return lambda index: executor.submit(maker.make, index)


def _process(config: SimConfig, style: Style, stack: ExitStack) -> Worker:
    """loky's processes, unlike the standard library's, do not import the caller's script again."""
    executor = loky.ProcessPoolExecutor(
        1, initializer=_prepare_process, initargs=(config, style, os.getpid()), env={"OMP_NUM_THREADS": "1"}
    )
    return partial(stack.enter_context(executor).submit, _make_in_process)


def _actor(config: SimConfig, style: Style, stack: ExitStack) -> Worker:
    import ray

    actor: Any = ray.remote(num_cpus=1, max_restarts=2, max_task_retries=2)(FrameMaker).remote(config, style)
    stack.callback(ray.kill, actor)
    return lambda index: actor.make.remote(index).future()


def _prepare_process(config: SimConfig, style: Style, parent: int) -> None:
    global _maker
    cv2.setNumThreads(1)
    exit_with(parent)
    _maker = FrameMaker(config, style)


def _make_in_process(index: int) -> Frame:
    return _maker.make(index)
