"""Spreads work over processes, and outlives their deaths."""

import multiprocessing
import os
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_TASKS_A_WORKER = 3
_TRIES_ALONE = 2


class WorkerDiedError(Exception):
    pass


class Pool(ABC):
    workers: int

    @abstractmethod
    def submit(self, function: Callable[[T], R], items: list[T]) -> "Future[list[R]]": ...

    @abstractmethod
    def result(self, future: "Future[list[R]]") -> list[R]:
        """Raises WorkerDiedError, or whatever the function raised."""

    @abstractmethod
    def close(self) -> None: ...

    def map(self, function: Callable[[T], R], tasks: Iterable[list[T]], lost: Callable[[T], R]) -> Iterator[list[R]]:
        """Yields each task's results as it ends. An item that kills its worker, even when run alone, goes to `lost`."""
        tasks = iter(tasks)
        running: dict[Future[list[R]], list[T]] = {}
        suspects: list[T] = []
        while True:
            for task in islice(tasks, 0 if suspects else max(self.workers * _TASKS_A_WORKER - len(running), 0)):
                running[self.submit(function, task)] = task
            if not running and not suspects:
                return
            if not running:
                yield [self._alone(function, suspects.pop(), lost)]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                try:
                    yield self.result(future)
                except WorkerDiedError:
                    suspects += task

    def _alone(self, function: Callable[[T], R], item: T, lost: Callable[[T], R]) -> R:
        for _ in range(_TRIES_ALONE):
            try:
                return self.result(self.submit(function, [item]))[0]
            except WorkerDiedError:
                continue
        return lost(item)


def apply(function: Callable[[T], R], items: list[T]) -> list[R]:
    return [function(item) for item in items]


class LocalPool(Pool):
    def __init__(self, workers: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.workers = workers or cores or 1
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each worker's NumPy starts a thread a core
        self._executor = self._start()

    def _start(self) -> ProcessPoolExecutor:
        # Not forked: neither SQLite nor a remote file system's event loop survives that.
        return ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _follow_parent)

    def submit(self, function: Callable[[T], R], items: list[T]) -> "Future[list[R]]":
        # A worker inherits the mask, and so leaves Ctrl-C to this process.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._executor.submit(apply, function, items)
        except BrokenProcessPool:
            self._executor = self._start()
            return self.submit(function, items)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def result(self, future: "Future[list[R]]") -> list[R]:
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise WorkerDiedError from error

    def close(self) -> None:
        for process in list((self._executor._processes or {}).values()):  # terminate_workers, before Python 3.14
            process.terminate()
        self._executor.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Without this, `kill -9` of the main process leaves its workers waiting for ever."""
    parent: Any = multiprocessing.parent_process()

    def leave() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=leave, daemon=True).start()
