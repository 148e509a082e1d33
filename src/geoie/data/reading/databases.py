"""Read the result of a query from PostgreSQL or SQLite."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table, distinct_names, needed_columns, rows_to_frame
from geoie.errors import GeoIEError, require_extra

SQLITE_SIGNATURE = b"SQLite format 3\0"
_STEPS_BETWEEN_SIGNAL_CHECKS = 1_000_000


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"\s*[\w+:]{2,}://", source))


def read_database(url: str, options: ReadOptions) -> Table:
    """Run the query read-only. No error message quotes the URL, which may hold a password."""
    scheme, _, rest = url.strip().partition("://")
    kind = scheme.lower().partition("+")[0]
    if kind == "sqlite":
        # Some tools take sqlite:///a/b.db as a relative path, and others as an absolute one.
        path = unquote(rest.partition("?")[0])  # it is opened read-only, whatever follows
        relative = Path(path.removeprefix("/").removeprefix("file:")).expanduser()
        return read_sqlite(relative if relative.exists() else Path(path), options)
    if kind in ("postgresql", "postgres"):
        return _read_postgresql(f"postgresql://{rest}", options)
    raise GeoIEError(
        f"Cannot read {scheme}:// addresses, only postgresql:// and sqlite://. "
        "Download or export the visits to a file first."
    )


def read_sqlite(path: Path, options: ReadOptions) -> Table:
    query = _query(options)
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.set_authorizer(_deny_other_files)
            # A call back into Python lets Ctrl-C and SIGTERM stop a long query.
            database.set_progress_handler(lambda: None, _STEPS_BETWEEN_SIGNAL_CHECKS)
            cursor = database.execute(query)
            header = distinct_names([column[0] for column in cursor.description or ()])
            names = needed_columns(header, options)
            indices = [header.index(name) for name in names]
            rows = (
                [number, None, *[_text(row[index]) for index in indices]]
                for number, row in enumerate(cursor, 1)
            )
            return Table(path.name, "sqlite", header, rows_to_frame(rows, names))
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:  # sqlite3 has swallowed the signal's exception
            raise KeyboardInterrupt from None
        if code == sqlite3.SQLITE_AUTH:
            raise GeoIEError(f"A query may only read {path}. Give a SELECT statement.") from None
        raise GeoIEError(f"SQLite, reading {path}: {error}. Check the path and query.") from None


def _deny_other_files(action: int, *details: str | None) -> int:
    """Deny ATTACH, which VACUUM INTO also uses. `mode=ro` protects only the main file."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def _text(value: object) -> str | None:
    """Convert a value to text, because SQLite lets one column mix types."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return None if value is None else str(value)


def _read_postgresql(url: str, options: ReadOptions) -> Table:
    query = _query(options)
    require_extra("sql", "adbc_driver_postgresql", "pyarrow")
    from adbc_driver_postgresql import dbapi

    address = url.removeprefix("postgresql://")
    one_login = r"(?![^@]*[?&]password=)[^@/]*@[^@]*$"
    if "@" in address and not re.match(rf"{one_login}|[^@:]*(:\d+)?/[^@]*\?", address):
        # libpq would take part of the password for the host, look that up and quote it.
        raise GeoIEError("In a database URL, write a password's @ as %40 and its / as %2F.")
    try:
        connection = dbapi.connect(url)
    except (dbapi.Error, OSError) as error:
        raise GeoIEError(f"PostgreSQL: {_connection_failure(error)}\nCheck the URL.") from None
    try:
        with connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            # The driver hands over other types, uuid and numeric among them, in binary.
            described = cursor.adbc_execute_schema(query)
            header = distinct_names(described.names)
            columns = ", ".join(_selected(n, str(kind)) for n, kind in enumerate(described.types))
            aliases = ", ".join(f"c{index}" for index in range(len(header)))
            cursor.execute(f"SELECT {columns} FROM ({query}\n) AS visits({aliases})")
            frame = pl.DataFrame(cursor.fetch_arrow_table().rename_columns(header))
    except (dbapi.Error, OSError) as error:
        cause = str(error).strip().splitlines()[0]
        raise GeoIEError(f"PostgreSQL: {cause}\nCheck the query.") from None
    return Table.of_frame("the query", "postgresql", frame.lazy(), options)


def _selected(index: int, kind: str) -> str:
    column = f"trim_scale(c{index})" if "type_name=numeric" in kind else f"c{index}"
    return column if re.match("int|double|timestamp", kind) else f"{column}::text"


def _connection_failure(error: Exception) -> str:
    """Return libpq's message, without any piece of a malformed URL that it quotes.

    The password itself is never searched for, because the gaps would spell out a short one.
    """
    message = str(error).strip()
    if not re.match(r'[^"]*(connection to server|could not translate host name)', message):
        message = re.sub(r'".*"', '"***"', message, flags=re.DOTALL)
    return message.splitlines()[0]


def _query(options: ReadOptions) -> str:
    if not options.query:
        raise GeoIEError(
            "A database needs a query, such as query='SELECT * FROM visits' "
            "(or poi_query= for a table of POIs)."
        )
    return options.query.strip().rstrip(";")
