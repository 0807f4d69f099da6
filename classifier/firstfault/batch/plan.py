"""Groups the files that were found into jobs, and hands out those still to do. It lives on disk, so memory is flat."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby, tee

from firstfault.batch.files import File
from firstfault.batch.grouping import RANK_ZERO, TORCHRUN_FILE, Grouping, by_convention, folder_of
from firstfault.batch.ledger import DIGEST_BYTES, Ledger, digest
from firstfault.batch.members import Held, fetch, hold
from firstfault.batch.rows import Job
from firstfault.normalise.lines import shown_name
from firstfault.read.sources import natural_order

MAX_WAITING_BYTES = 128 << 20
# Up to this many jobs, each worker reads the archive for itself. Beyond it, one reader feeds them all.
_FEW_JOBS = 4

_SCHEMA = """
    CREATE TEMP TABLE files (name TEXT PRIMARY KEY, id BLOB, job TEXT, archive TEXT, position INTEGER, file TEXT);
    CREATE TEMP TABLE runs (folder TEXT PRIMARY KEY);
    CREATE TEMP TABLE ranked (prefix TEXT PRIMARY KEY, job TEXT);
    CREATE TEMP TABLE jobs (name TEXT PRIMARY KEY, id BLOB UNIQUE, stamp BLOB, due INTEGER);
    CREATE TEMP TABLE crowded (archive TEXT PRIMARY KEY);
"""
_JOIN_RANKS = """
    UPDATE files SET job = ?2
    WHERE job >= ?1 || '0' AND job < ?1 || ':' AND ltrim(substr(job, length(?1) + 1), '0123456789') = ''
"""
_FED = "SELECT job FROM files WHERE archive IN crowded"
_MEMBERS_DUE = """
    SELECT job, row_number() OVER (members ORDER BY archive, position), count(*) OVER members, file
    FROM files JOIN jobs ON jobs.name = job WHERE due AND archive IN crowded
    WINDOW members AS (PARTITION BY job) ORDER BY archive, position
"""


class Plan:
    def __init__(self, ledger: Ledger, roots: Sequence[str], grouping: Grouping) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._roots = roots
        self._grouping = grouping
        self._database.executescript(_SCHEMA)

    def add(self, file: File, archive: str | None = None) -> None:
        """A name met again replaces the earlier one, as when a tar is unpacked."""
        job = file.name if file.error else self._grouping(file.name)
        values = (file.name, digest(file.name), job, None if file.error else archive, file.position, json.dumps(file))
        self._database.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", values)
        if self._grouping is by_convention and TORCHRUN_FILE.fullmatch(file.name):
            self._database.execute("INSERT OR IGNORE INTO runs VALUES (?)", (job,))
        if self._grouping is by_convention and (zero := RANK_ZERO.fullmatch(job)):
            self._database.execute("INSERT OR IGNORE INTO ranked VALUES (:prefix, :job)", zero.groupdict())

    def settle(self, model: bytes, folders: set[str]) -> tuple[int, int]:
        """Ends the adding. Returns how many jobs there are, and how many of them are due."""
        self._database.executescript(f"""
            CREATE INDEX by_job ON files (job, name);
            CREATE INDEX by_id ON files (id);
            INSERT INTO crowded SELECT archive FROM files WHERE archive IS NOT NULL
                GROUP BY archive HAVING count(DISTINCT job) > {_FEW_JOBS};
        """)
        with self._database:
            self._database.executemany(_JOIN_RANKS, self._database.execute("SELECT prefix, job FROM ranked"))
            for (run,) in self._database.execute("SELECT folder FROM runs"):
                self._join_launcher(run, folders)
            listed = self._database.execute("SELECT job, file FROM files ORDER BY job, name")
            for name, group in groupby(listed, lambda pair: pair[0]):
                stamp = digest(repr([model, *(version_of(File(*json.loads(file))) for _, file in group)]))
                due = not self._ledger.is_done(name, stamp)
                self._database.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", (name, digest(name), stamp, due))
            self._drop_superseded()
        found, due = self._database.execute("SELECT count(*), total(due) FROM jobs").fetchone()
        return found, int(due)

    def _join_launcher(self, run: str, folders: set[str]) -> None:
        """A folder with one torchrun run and one log beside it is one job: that log is the launcher's own."""
        for folder in (folder_of(run), folder_of(folder_of(run))):
            under = (f"{folder}/", f"{folder}0")  # "0" follows "/"
            query = "SELECT DISTINCT job FROM files WHERE name > ? AND name < ? LIMIT 3"
            others = {job for (job,) in self._database.execute(query, under)} - {run}
            if folder in folders or len(others) > 1:
                return
            if others:
                other = others.pop()
                is_run = self._database.execute("SELECT 1 FROM runs WHERE folder = ?", (other,)).fetchone()
                if not is_run and folder in (other, folder_of(other)):
                    self._database.execute("UPDATE files SET job = ? WHERE name > ? AND name < ?", (folder, *under))
                return

    def _drop_superseded(self) -> None:
        """A row outlives its logs. It goes only if another job now has its files, or it is an error that is past."""
        roots = tuple(f"{shown_name(root)}/" for root in self._roots)
        absent = "SELECT job, files, source, label FROM results WHERE job NOT IN (SELECT id FROM jobs)"
        for job, files, source, label in self._database.execute(absent):
            ids = (files[start : start + DIGEST_BYTES] for start in range(0, len(files), DIGEST_BYTES))
            regrouped = any(self._database.execute("SELECT 1 FROM files WHERE id = ?", (id,)).fetchone() for id in ids)
            if regrouped or (label is None and f"{source}/".startswith(roots)):
                self._database.execute("DELETE FROM results WHERE job = ?", (job,))

    def count_rows(self) -> int:
        """How many of the jobs found have a row; the others were no logs."""
        query = "SELECT count(*) FROM jobs JOIN results ON job = id WHERE shape IS NOT NULL"
        return int(self._database.execute(query).fetchone()[0])

    def due(self) -> Iterator[Job]:
        for (name,) in self._database.execute(
            f"SELECT name FROM jobs WHERE due AND name NOT IN ({_FED}) ORDER BY name"
        ):
            yield self._job(name, {})
        while self._database.execute(f"SELECT 1 FROM jobs WHERE due AND name IN ({_FED})").fetchone():
            yield from self._read_archives()

    def _read_archives(self) -> Iterator[Job]:
        """One pass. A member waits for the rest of its job; when too many do, new jobs are left for the next pass."""
        waiting: dict[str, dict[str, Held]] = {}
        size = 0
        entries, wanted = tee(self._database.execute(_MEMBERS_DUE))
        streams = fetch(File(*json.loads(file)) for *_, file in wanted)
        for (name, number, count, _), (file, stream) in zip(entries, streams, strict=True):
            if name not in waiting and count > 1 and (number > 1 or size > MAX_WAITING_BYTES):
                continue
            held = waiting.setdefault(name, {})
            held[file.name] = hold(file, stream, waits=number < count)
            size += len(held[file.name].data)
            if number == count:
                size -= sum(len(each.data) for each in waiting.pop(name).values())
                self._database.execute("UPDATE jobs SET due = 0 WHERE name = ?", (name,))
                yield self._job(name, held)

    def _job(self, name: str, held: dict[str, Held]) -> Job:
        query = "SELECT stamp, file FROM jobs JOIN files ON job = jobs.name WHERE job = ?"
        found = self._database.execute(query, (name,)).fetchall()
        files = sorted((File(*json.loads(file)) for _, file in found), key=lambda file: natural_order(file.name))
        return Job(name, files, found[0][0], held)


def version_of(file: File) -> str:
    """Changes when the file does, and not when it only moves within its archive."""
    return f"{file.name} {file.size} {file.modified} {file.version} {file.error}"
