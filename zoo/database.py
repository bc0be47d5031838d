"""A zoo's SQLite file: its schema, its upgrades and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from task2vec.errors import Task2VecError

FILE_NAME = "zoo.sqlite"

_APPLICATION_ID = int.from_bytes(b"T2VZ")
_SECONDS_TO_WAIT = 600

# Step n takes a zoo from format n to n + 1. Append steps; never edit one that has been released.
MIGRATIONS: list[tuple[str, ...]] = [
    (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE tasks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE,
            key INTEGER NOT NULL UNIQUE,
            dataset TEXT,
            fingerprint TEXT,
            summary TEXT NOT NULL
        )""",
        # Apart from the names, so that listing tasks reads no vector.
        """CREATE TABLE vectors (
            task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
            checksum INTEGER NOT NULL,
            trivial BLOB NOT NULL,
            fisher BLOB NOT NULL
        )""",
        """CREATE TABLE experts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE,
            task INTEGER REFERENCES tasks,
            file TEXT,
            record TEXT NOT NULL
        )""",
        """CREATE TABLE outcomes (
            task INTEGER REFERENCES tasks ON DELETE CASCADE,
            expert INTEGER REFERENCES experts ON DELETE CASCADE,
            metric TEXT NOT NULL,
            score REAL NOT NULL,
            PRIMARY KEY (task, expert)
        ) WITHOUT ROWID""",
        """CREATE TABLE fitted (
            expert INTEGER PRIMARY KEY REFERENCES experts ON DELETE CASCADE,
            shift REAL NOT NULL,
            vector BLOB NOT NULL
        )""",
    ),
]


class NotAZoo(Task2VecError):
    """The folder has no database, or only the blank one of an interrupted start."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"There is no zoo in {folder}. Make one with `task2vec zoo init FOLDER`.")


@contextmanager
def transaction(
    folder: Path, *, write: bool = False, create: bool = False
) -> Iterator[sqlite3.Connection]:
    """Yield a connection to one state of the zoo. Writers take turns, and commit all or nothing."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise NotAZoo(folder)
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(
            sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)
        ) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            # A commit is the journal's deletion, which only this level waits for.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _require_current(connection, folder, create=create)
            yield connection
            connection.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise _explained(error, folder) from error


def _require_current(connection: sqlite3.Connection, folder: Path, *, create: bool) -> None:
    version = _format_of(connection, folder)
    if version == 0 and not create:
        raise NotAZoo(folder)
    if version == len(MIGRATIONS):
        return
    # Another process may upgrade it first, so look again while holding the lock.
    connection.execute("ROLLBACK")
    connection.execute("BEGIN IMMEDIATE")
    for step in MIGRATIONS[_format_of(connection, folder) :]:
        for statement in step:
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _format_of(connection: sqlite3.Connection, folder: Path) -> int:
    version, application, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise Task2VecError(
            f"{folder / FILE_NAME} belongs to another program. Choose another folder."
        )
    if version > len(MIGRATIONS):
        raise Task2VecError(
            f"The zoo in {folder} has format {version}, and this release reads up to "
            f"{len(MIGRATIONS)}. Upgrade task2vec."
        )
    return version


def damaged(folder: Path, what: object) -> Task2VecError:
    """Return the error for a database that no longer holds what was written."""
    return Task2VecError(
        f"{folder / FILE_NAME} is damaged ({what}). Restore the zoo from a copy or an export."
    )


def _explained(error: sqlite3.DatabaseError, folder: Path) -> Task2VecError:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
            remedy = "Check its permissions, or copy it to a folder that you can write."
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            remedy = "It is unchanged. Free some space and try again."
        case sqlite3.SQLITE_BUSY:
            remedy = "Try again when the program that holds it has finished."
        case _:
            return damaged(folder, error)
    return Task2VecError(f"Cannot use the zoo in {folder}: {error}. {remedy}")
