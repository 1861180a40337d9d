"""Results on disk as they arrive: what lets a batch continue, and keeps it out of memory."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.batch.fingerprint import fingerprint
from fewmark.batch.job import PREDICTED, Result, Task
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.files import digest, make_writable

# The exclusive lock keeps a second run out, ends with the process however that ends, and lets the write-ahead
# log work on network file systems. A commit waits for no disk, yet a power cut loses only the last few.
_SET_UP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS images (
        name BLOB PRIMARY KEY, stamp TEXT, fingerprint TEXT, files TEXT, facts TEXT, numbers BLOB, draws BLOB
    );
"""
TO_CONTINUE = "The work so far is kept: run the same command again to continue."
_FACTS = ("scale", "scale_y", "unit", "mirrored", "statuses", "reasons")


class Journal:
    """The latest result for each image's name."""

    def __init__(self, database: sqlite3.Connection, scheme: Scheme, dimensions: int) -> None:
        self._database, self._scheme, self.dimensions = database, scheme, dimensions
        self.empty = database.execute("SELECT 1 FROM images").fetchone() is None
        self.keep = False
        """Whether it is to stay on disk even though the run ends well."""

    def holds(self, task: Task) -> bool:
        """Whether this very task is done, and its image, masks and meshes are still as they were."""
        query = "SELECT fingerprint, files FROM images WHERE name = ? AND stamp = ?"
        row = self._database.execute(query, (_key(task.name), task.stamp)).fetchone()
        if row is None or row[0] != fingerprint(task.path):
            return False
        return all(Path(path).is_file() and digest(path) == saved for path, saved in json.loads(row[1]).items())

    def add(self, task: Task, result: Result) -> None:
        """Commit a result whose files have been saved. One with an error has no stamp, and so is tried again."""
        files = {str(path): digest(path) for path in result.files}
        facts = [[getattr(specimen, fact) for fact in _FACTS] for specimen in result.specimens]
        measures = [sorted(sizes.items()) for sizes in result.measures]
        numbers = np.array([np.column_stack([one.points, np.asarray(one.radius)]) for one in result.specimens], "<f8")
        self._database.execute(
            "INSERT OR REPLACE INTO images VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                _key(task.name),
                None if result.error else task.stamp,
                result.fingerprint,
                json.dumps(files),
                json.dumps(
                    [facts, measures, result.spacing, result.error, [*map(len, result.draws)]], default=np.generic.item
                ),
                numbers.tobytes(),
                b"".join(result.draws),
            ),
        )
        self.empty = False

    def result(self, name: str, path: Path) -> Result:
        """What was last added for an image, without its files."""
        query = "SELECT facts, numbers, draws FROM images WHERE name = ?"
        row = self._database.execute(query, (_key(name),)).fetchone()
        facts, measures, spacing, error, lengths = json.loads(row[0])
        numbers = np.frombuffer(row[1], "<f8").reshape(len(facts), -1, self.dimensions + 1)
        specimens = (self._specimen(name, path, index + 1, facts[index], rows) for index, rows in enumerate(numbers))
        draws = tuple(map(BytesIO(row[2]).read, lengths))
        return Result(tuple(specimens), tuple(map(dict, measures)), spacing and tuple(spacing), error, draws=draws)

    def _specimen(self, name: str, path: Path, number: int, facts: list, rows: Array) -> Specimen:
        known: dict[str, Any] = {fact: tuple(one) if isinstance(one, list) else one for fact, one in zip(_FACTS, facts)}
        sources = PREDICTED * len(rows)
        return Specimen(name, rows[:, :-1], self._scheme, path, number, sources=sources, radius=rows[:, -1], **known)


def journal_path(output: Path) -> Path:
    """Where the journal of an output lies."""
    real = output.resolve()
    return real.with_name(f"{real.name}.progress")


@contextmanager
def open_journal(output: Path, scheme: Scheme, dimensions: int) -> Iterator[Journal]:
    """The journal of an output, held against other runs. It stays if the block fails after some work, or keeps it."""
    path, journal, finished = journal_path(output), None, False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for part in (path, path.with_name(f"{path.name}-wal")):
            make_writable(part)
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as database:
            database.executescript(_SET_UP)
            journal = Journal(database, scheme, dimensions)
            yield journal
        finished = True
    except (sqlite3.DatabaseError, FewmarkError) as error:
        cause = _explain(error, output, path) if isinstance(error, sqlite3.DatabaseError) else str(error)
        raise FewmarkError(f"{cause} {TO_CONTINUE}" if journal and not journal.empty else cause) from error
    finally:
        if journal and (journal.empty or (finished and not journal.keep)):
            path.unlink(missing_ok=True)


def _explain(error: sqlite3.DatabaseError, output: Path, path: Path) -> str:
    code = error.sqlite_errorcode & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return f"{output}: another `fewmark locate` is writing it. Wait for that one, or choose another name."
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return f"{path}: is damaged, so the run cannot continue from it. Delete it to start afresh."
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return f"{path}: cannot be written ({error}). Free some disk space."
    return f"{output}: cannot be written ({error}). Choose another place."


def _key(name: str) -> bytes:
    return name.encode(errors="surrogateescape")  # a file's name need not be valid text
