"""Searches bytes for many patterns in one pass, with Hyperscan. It needs no NumPy, so it is quick to import."""

import threading
from collections.abc import Callable, Sequence

import hyperscan


class Scanner:
    """Compiles its expressions on first use, which takes up to 20 ms."""

    def __init__(self, expressions: Sequence[bytes], flags: int, *, literal: bool = False) -> None:
        self._expressions, self._flags, self._literal = expressions, flags, literal
        self._database: hyperscan.Database | None = None
        self._threads = threading.local()

    def compile(self) -> hyperscan.Database:
        if self._database is None:
            # Block mode scans no faster, and takes up to ten times as long to compile.
            database, ids = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED), list(range(len(self._expressions)))
            database.compile(expressions=self._expressions, ids=ids, flags=self._flags, literal=self._literal)
            self._database = database
        return self._database

    def scan(self, data: bytes, on_match: Callable[[int, int, int, int, object], bool | None]) -> None:
        """`on_match` gets the expression's position, then 0, then the offset at which the match ends."""
        if not hasattr(self._threads, "own"):
            database = self.compile()
            self._threads.own = database, hyperscan.Scratch(database)
        database, scratch = self._threads.own
        database.scan([data], on_match, scratch=scratch)


class Signs(Scanner):
    """Looks for several strings in one pass, which takes less time than Python does for one."""

    def __init__(self, *signs: bytes) -> None:
        super().__init__(signs, hyperscan.HS_FLAG_SINGLEMATCH, literal=True)
        self._signs = signs

    def found_in(self, data: bytes) -> set[bytes]:
        found: set[bytes] = set()
        self.scan(data, lambda index, _start, _end, _flags, _context: found.add(self._signs[index]))
        return found
