"""A key-value store on disk with a size limit, which several processes can share.

A fault of the store never raises an error: it only loses entries.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock

MOST_BYTES = 2 << 30
# Entries are written together, since each write locks the other processes out.
BYTES_PER_WRITE = 4 << 20
# A stopped process keeps its lock. After MOST_TIMEOUTS, the other processes no longer wait for the lock.
SECONDS_TO_WAIT, MOST_TIMEOUTS = 5, 3
CHECKSUM_BYTES = 16
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Store:
    """A key-value store in an SQLite database. Beyond `most_bytes`, the oldest entries are deleted."""

    def __init__(self, path: Path, most_bytes: int = MOST_BYTES) -> None:
        self._path, self._most_bytes, self._lock = path, most_bytes, RLock()
        self._database: sqlite3.Connection | None = None
        self._timeouts = 0
        self._unwritten, self._unwritten_bytes = dict[bytes, bytes](), 0

    def get(self, key: bytes) -> bytes | None:
        """Return the content under `key`, or None if there is no such entry or the entry is damaged."""
        with self._lock, self._tolerating_faults():
            if key in self._unwritten:
                return self._unwritten[key]
            query = "SELECT CAST(content AS BLOB), checksum FROM entries WHERE key = ?"
            for content, checksum in self._connected().execute(query, [key]).fetchall():
                if content is not None and checksum == _checksum(key, content):
                    return bytes(content)
        return None

    def put(self, key: bytes, content: bytes) -> None:
        with self._lock:
            self._unwritten[key] = content
            self._unwritten_bytes += len(content)
            if self._unwritten_bytes > min(BYTES_PER_WRITE, self._most_bytes / 4):
                self.flush()

    def flush(self) -> None:
        with self._lock, self._tolerating_faults():
            rows = [(key, _checksum(key, content), content) for key, content in self._unwritten.items()]
            self._unwritten, self._unwritten_bytes = {}, 0
            if rows:
                with self._connected() as database:
                    database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
                    self._evict(database)

    def close(self) -> None:
        with self._lock:
            self.flush()
            self._disconnect()

    def _evict(self, database: sqlite3.Connection) -> None:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        oldest_quarter = (
            "SELECT rowid FROM entries ORDER BY rowid LIMIT (SELECT count(*) / 4 + 1 FROM entries)"
        )
        while database.execute(used).fetchone()[0] > self._most_bytes:
            if not database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest_quarter})").rowcount:
                return

    def _connected(self) -> sqlite3.Connection:
        if not self._database:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            seconds = SECONDS_TO_WAIT if self._timeouts < MOST_TIMEOUTS else 0
            self._database = sqlite3.connect(self._path, timeout=seconds, check_same_thread=False)
            self._database.execute("PRAGMA synchronous = OFF")  # The checksums catch what a power cut does.
            self._database.execute("CREATE TABLE IF NOT EXISTS entries (key PRIMARY KEY, checksum, content)")
        return self._database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        """Swallow errors of the database and the disk, so that an entry is only missed or not stored.

        A damaged database is deleted, and the next access creates a new one.
        """
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            self._disconnect()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                self._timeouts += 1
            # A UnicodeDecodeError comes from an error message that quotes a damaged schema.
            if code in DAMAGED or isinstance(error, UnicodeDecodeError):
                with suppress(OSError):
                    self._path.unlink()


def _checksum(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()[:CHECKSUM_BYTES]
