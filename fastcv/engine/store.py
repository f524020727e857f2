"""Checkpoints and ledgers: values that are written once, under keys, in SQLite."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

APPLICATION_IDS = {"checkpoint": int.from_bytes(b"FcvC"), "ledger": int.from_bytes(b"FcvL")}
VERSION = 1
_TABLE = "entries (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL)"
# How long to wait for another process that is writing.
_PATIENCE_SECONDS = 120
# Each write waits for the disk, so the next one comes only after this many times as long.
_WORK_PER_WRITE = 20
# No value is held back for longer than this, even if the next one is hours away.
_HELD_SECONDS = 1.0

# Threads take turns. A fork waits its turn too, or the child would find the file locked for ever.
_in_sqlite = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_in_sqlite.acquire,
        after_in_parent=_in_sqlite.release,
        after_in_child=_in_sqlite.release,
    )


@contextmanager
def opened_store(path: str | os.PathLike[str], kind: str = "checkpoint") -> Iterator["Store"]:
    """Open or create a file of this kind. Any other raises a ValueError, and stays as it is."""
    file = Path(path).expanduser().absolute()
    try:
        connection = sqlite3.connect(
            file, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
    except sqlite3.Error as error:
        raise OSError(
            f"The {kind} {path} cannot be opened: {error}. It must be a file, in a folder that "
            "exists."
        ) from None
    with closing(connection):
        store, closed = Store(connection, file, kind), threading.Event()
        writer = threading.Thread(target=store.flush_until, args=[closed], daemon=True)
        writer.start()
        try:
            yield store
        finally:
            closed.set()
            writer.join()
            store.flush()


class Store:
    """Several processes may share the file. The first value written under a key stands."""

    def __init__(self, connection: sqlite3.Connection, path: Path, kind: str) -> None:
        self.path, self._connection, self._kind = path, connection, kind
        self._pending: dict[str, bytes] = {}
        self._due = 0.0
        try:
            with _in_sqlite, connection:
                connection.execute("BEGIN")
                self._is_blank = self._check()
        except (sqlite3.Error, UnicodeDecodeError, TypeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OSError(f"The {kind} {path} is locked by another program.") from None
            raise self.refusal(f"it is damaged, or is no {kind} ({error})") from None

    def refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"The {self._kind} {self.path} cannot be used: {cause}. The file is unchanged. To "
            "start afresh, give another path or delete it."
        )

    def get(self, key: str) -> bytes | None:
        with _in_sqlite:
            if key in self._pending or self._is_blank:
                return self._pending.get(key)
            found = self._connection.execute("SELECT value FROM entries WHERE key = ?", [key])
            return next((value for (value,) in found.fetchall()), None)

    def written(self, prefix: str) -> list[str]:
        """The file's keys that start with `prefix`, in the order of their writing."""
        query = "SELECT key FROM entries WHERE instr(key, ?) = 1 ORDER BY rowid"
        with _in_sqlite:
            rows = () if self._is_blank else self._connection.execute(query, [prefix])
            return [key for (key,) in rows]

    def put(self, entries: Mapping[str, bytes]) -> None:
        """Write these together: now, or within a second if the last write was only just made."""
        with _in_sqlite:
            # Known keys are left out, so a finished file is only read.
            self._pending |= {key: value for key, value in entries.items() if self.get(key) is None}
            if time.monotonic() >= self._due:
                self.flush()

    def original(self, digest: str) -> str:
        """The fingerprint that some arguments had before a call changed them to this one."""
        return (self.get(f"changed/{digest}") or digest.encode()).decode()

    def note_change(self, before: str, after: str) -> None:
        """A call has changed its own arguments, as a callback does that keeps its best score."""
        with suppress(OSError):  # The file may be read-only.
            self.put({f"changed/{after}": before.encode()})
            self.flush()

    def flush(self) -> None:
        """Write the values that are held back, or raise an OSError and give them up."""
        with _in_sqlite:
            try:
                self._write()
            finally:
                self._pending.clear()

    def flush_until(self, closed: threading.Event) -> None:
        """Write held values from another thread, while the caller is busy with a long fit."""
        while not closed.wait(_HELD_SECONDS):
            # After a failure they stay held, so that the caller's next write raises the error.
            with _in_sqlite, suppress(OSError):
                self._write()

    def _write(self) -> None:
        if not self._pending:
            return
        started, run = time.monotonic(), self._connection.execute
        rows = [(key, value, _checksum(key, value)) for key, value in self._pending.items()]
        try:
            with self._connection:
                run("BEGIN IMMEDIATE")
                if self._is_blank:
                    run(f"PRAGMA application_id = {APPLICATION_IDS[self._kind]}")
                    run(f"PRAGMA user_version = {VERSION}")
                    run(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
                self._connection.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise OSError(f"The {self._kind} {self.path} cannot be written: {error}.") from None
        self._pending.clear()
        self._is_blank, ended = False, time.monotonic()
        self._due = ended + min(_HELD_SECONDS, _WORK_PER_WRITE * (ended - started))

    def _check(self) -> bool:
        """Whether the file is empty. The first read rolls back any write that a crash cut short."""
        run = self._connection.execute
        [application] = run("PRAGMA application_id").fetchone()
        [version] = run("PRAGMA user_version").fetchone()
        if not self.path.stat().st_size:
            return True
        if application != APPLICATION_IDS[self._kind]:
            raise self.refusal(f"it is not one of fastcv's {self._kind}s")
        if version != VERSION:
            raise self.refusal(f"it has format version {version}, and this fastcv reads {VERSION}")
        entries = run("SELECT key, value, checksum FROM entries")
        is_whole = all(_checksum(key, value) == checksum for key, value, checksum in entries)
        if not is_whole or run("PRAGMA integrity_check").fetchall() != [("ok",)]:
            raise self.refusal("it is damaged")
        return False


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(bytes(key, "utf-8")))
