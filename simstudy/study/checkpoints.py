"""Finished blocks of work, in one SQLite file that survives a crash or a full disk."""

import json
import sqlite3
from itertools import groupby
from pathlib import Path
from typing import Any

from simstudy.core.errors import SimstudyError
from simstudy.study.inputs import file_hash
from simstudy.study.tables import Table

CHECKPOINTS = "checkpoints.sqlite"
SCHEMA = (
    "blocks (key TEXT, start INT, stop INT, at INT, content BLOB, PRIMARY KEY (key, start, at))",
    "inputs (key TEXT, path TEXT, hash TEXT, PRIMARY KEY (key, path, hash))",
    "notes (name TEXT PRIMARY KEY, content TEXT)",
)

# SQLite holds at most a gigabyte in one cell.
PIECE_BYTES = 1 << 26

Statement = tuple[str, tuple[Any, ...]]


class Checkpoints:
    """Blocks of replicates, under the key of one step on one condition.

    Without a folder they are held in memory.
    """

    def __init__(self, folder: Path | None, create: bool = True) -> None:
        self.path = folder / CHECKPOINTS if folder else ":memory:"
        self._connection = sqlite3.connect(self.path, timeout=60)
        if create:
            self._run(*((f"CREATE TABLE IF NOT EXISTS {table}", ()) for table in SCHEMA))

    def close(self) -> None:
        self._connection.close()

    def save(
        self, replicates: range, tables: dict[str, bytes], inputs: dict[str, dict[str, str]]
    ) -> None:
        """Keep each key's serialised table, with the hashes of the files read to make it."""
        span = replicates.start, replicates.stop
        self._run(
            *(
                (
                    "INSERT INTO blocks VALUES (?, ?, ?, ?, ?)",
                    (key, *span, at, memoryview(table)[at : at + PIECE_BYTES]),
                )
                for key, table in tables.items()
                for at in range(0, len(table), PIECE_BYTES)
            ),
            *(
                ("INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)", (key, *file))
                for key, files in inputs.items()
                for file in files.items()
            ),
        )

    def inputs(self, key: str) -> list[tuple[str, str]]:
        return self._run(("SELECT path, hash FROM inputs WHERE key = ?", (key,)))

    def finished(self, key: str) -> list[tuple[int, int]]:
        """The spans of replicates that need no more work. A changed input file voids them all."""
        if any(file_hash(path) != recorded for path, recorded in self.inputs(key)):
            self.forget(key)
        return self._run(("SELECT start, stop FROM blocks WHERE key = ?", (key,)))

    def load(self, key: str, replicates: int) -> list[tuple[int, Table, int]]:
        """The start, table and stop of each block, cut off at this many replicates."""
        query = "SELECT start, stop, content FROM blocks WHERE key = ? AND start < ?"
        rows = self._run((f"{query} ORDER BY start, at", (key, replicates)))
        blocks = []
        for (start, stop), pieces in groupby(rows, lambda row: row[:2]):
            table = Table.from_bytes(b"".join(content for *_, content in pieces))
            blocks.append((start, table.rows(replicates - start), min(stop, replicates)))
        return blocks

    def forget(self, key: str) -> None:
        self._run(*((f"DELETE FROM {name} WHERE key = ?", (key,)) for name in ("blocks", "inputs")))

    def note(self, name: str, content: Any) -> None:
        self._run(("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(content))))

    def notes(self) -> dict[str, Any]:
        if not self._run(("SELECT name FROM sqlite_master WHERE name = 'notes'", ())):
            return {}
        return {name: json.loads(text) for name, text in self._run(("SELECT * FROM notes", ()))}

    def _run(self, *statements: Statement) -> list[Any]:
        """Run statements as one transaction, and return their rows."""
        try:
            with self._connection as connection:
                return [row for statement in statements for row in connection.execute(*statement)]
        except sqlite3.OperationalError as error:
            raise SimstudyError(
                f"{self.path} cannot be used: {error}. If the disk is full, make room and run the "
                "same command again; it continues from the work already saved."
            ) from None
        except sqlite3.DatabaseError as error:
            raise SimstudyError(
                f"{self.path} is damaged: {error}. Delete it to start the study afresh."
            ) from None
