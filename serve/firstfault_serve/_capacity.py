"""How much a worker takes on. What does not fit is refused at once, so that no queue grows."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.exceptions import HTTPException

from firstfault_serve._errors import Limit
from firstfault_serve._settings import MEGABYTE, Settings

_QUICK_THREADS = 2  # so that one slow job holds up no others; more would only take turns at the GIL, at a cost
# The page's reader holds a whole job until it has sent the lines.
_READERS = 16
_LARGE_READERS = 2
_HELD_BYTES = 256 * MEGABYTE

T = TypeVar("T")


class Room:
    """An amount that requests share. Only the event loop touches it."""

    def __init__(self, size: int, what: str) -> None:
        self._free = size
        self._what = what

    @contextmanager
    def taken(self, amount: int = 1) -> Iterator[None]:
        if amount > self._free:
            raise HTTPException(503, f"the service is busy with {self._what}; try again shortly", {"Retry-After": "2"})
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount


class Lane:
    """Runs blocking work off the event loop."""

    def __init__(self, threads: int, room: Room) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._room = room

    async def run(self, work: Callable[[], T]) -> T:
        with self._room.taken():
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)


class Capacity:
    """Small jobs have a lane that never waits for a client, so neither a large job nor a slow one holds them up."""

    def __init__(self, settings: Settings) -> None:
        self.limit = Limit(settings.max_mb * MEGABYTE, "run `firstfault classify` on it, or raise --max-mb")
        self.readers = Room(_READERS, "showing other logs")
        self.large_readers = Room(_LARGE_READERS, "showing other large logs")
        self.memory = Room(_HELD_BYTES, "receiving other logs")
        self.quick = Lane(_QUICK_THREADS, Room(settings.max_requests, "other logs"))
        self.large = Lane(settings.max_uploads, Room(settings.max_uploads, "other large logs"))
