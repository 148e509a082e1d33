"""Find and parse the tables in a source: a file, folder, glob, archive, database or frame."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from geoie.data.reading.databases import SQLITE_SIGNATURE, is_url, read_database, read_sqlite
from geoie.data.reading.delimited import read_delimited
from geoie.data.reading.frames import read_frame, read_parquet
from geoie.data.reading.geometry import add_positions
from geoie.data.reading.ids import FORMULA, FORMULA_ID, unescape_formulas
from geoie.data.reading.json_lines import read_json
from geoie.data.reading.layouts import (
    LIU_CATEGORIES,
    POI_LAYOUTS,
    VISIT_LAYOUTS,
    Layout,
    storage_of,
)
from geoie.data.reading.names import POI_IDS, matching
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table
from geoie.data.reading.unpacking import PACKED_SUFFIXES, check_size, first_bytes, unpack
from geoie.data.reading.workbooks import read_workbook
from geoie.data.visits import TEST, TRAIN, VALIDATION
from geoie.errors import EmptySourceError, GeoIEError
from geoie.runtime.scratch import scratch_folder

_PARTS = {
    "train(ing)?": TRAIN,
    "tune|dev|val|valid|validate|validation": VALIDATION,
    "test(ing)?": TEST,
}
_FORMULAS = {"user": FORMULA_ID, "poi": FORMULA_ID, "name": FORMULA, "category": FORMULA}
_DATA_SUFFIXES = re.compile(r"\.(csv|tsv|txt|(geo|nd)?jsonl?|(geo)?parquet|pq|xlsx|inter|item)")
_PART_FILES = re.compile(r"(?i)(part|chunk|shard)[-_.]?\d+|(?<!\d)000\d+|_\d_\d+_\d+\.")
# What published folders hold besides visits and POIs.
_SIDE_FILES = re.compile(
    r"readme|licen[cs]e|_social_relations|_friendship_|_edges\.|_data_size|_cities\.txt"
    r"|_dataset_(user|tip|checkin)\.json|^(user|customer|member)s?_?(profiles?|info|details)?\.",
    re.IGNORECASE,
)


@dataclass(repr=False)
class SourceTables:
    """The tables of a source, grouped by what they hold."""

    visits: list[Table] = field(default_factory=list)
    pois: list[Table] = field(default_factory=list)
    categories: list[Table] = field(default_factory=list)  # of POIs, without positions
    timed: list[Table] = field(default_factory=list)  # the check-ins behind a split's counts
    others: list[Table] = field(default_factory=list)


def find_tables(source: object, options: ReadOptions, only_pois: bool = False) -> SourceTables:
    """Read every table of a source. `only_pois` says that the caller expects POIs."""
    with scratch_folder() as scratch:
        finder = _TableFinder(options, only_pois, scratch)
        if is_url(source):
            finder.add(read_database(str(source), options))
        elif isinstance(source, str | os.PathLike):
            finder.add_path(os.path.expanduser(source))
        else:
            finder.add(read_frame(source, options))
    return finder.found


def data_files(folder: Path) -> list[Path]:
    """List the files under a folder that may hold visits or POIs."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if len(files) == 1:
        return files
    bare_parts = {path for path in files if not _suffix(path) and _PART_FILES.match(path.name)}
    files = [
        path for path in files if _DATA_SUFFIXES.fullmatch(_suffix(path)) or path in bare_parts
    ]
    return [path for path in files if not _SIDE_FILES.search(path.name)]


class _TableFinder:
    """Walks a source and collects its tables in `found`. It unpacks archives to `scratch`."""

    def __init__(self, options: ReadOptions, only_pois: bool, scratch: Path) -> None:
        self.options, self.only_pois, self.scratch = options, only_pois, scratch
        self.found = SourceTables()

    def add(self, table: Table) -> None:
        def has(*roles: str) -> bool:
            return all(table.has(role, self.options) for role in roles)

        add_positions(table, self.options)
        if has("user", "poi") and not (self.only_pois and has("lat")):
            self.found.visits.append(table)
        elif has("poi", "lat", "lon"):
            self.found.pois.append(table)
        elif table.header == list(LIU_CATEGORIES.columns):
            self.found.categories.append(table)
        else:
            self.found.others.append(table)

    def add_path(self, name: str) -> None:
        path = Path(name)
        if path.is_dir():
            self._add_folder(path, name)
            self._require_one_table(
                name, "Name one, or several with a pattern such as 'folder/*.csv'."
            )
        elif path.exists():
            self._add_file(path if path.is_file() else self._spool(path), path.name)
            self._require_one_table(
                name, "Choose a sheet with sheet= or unpack an archive and name a file."
            )
        elif names := sorted(filter(os.path.isfile, glob.glob(name, recursive=True))):
            matches = list(map(Path, names))
            self._add_files(matches, Path(os.path.commonpath([each.parent for each in matches])))
            if self.found.others:
                self.found.visits += self.found.others  # their missing columns must be reported
        elif "password" in name or re.search(r":.*@", name):
            raise GeoIEError("No such file. Write a database as postgresql://user@host/database.")
        else:
            raise GeoIEError(f"No such file or folder: {name}")

    def _spool(self, pipe: Path) -> Path:
        """Copy a pipe to a file, because the parsers read their input more than once."""
        with pipe.open("rb") as stream, (self.scratch / "stream").open("wb") as copy:
            while chunk := stream.read(2**22):
                copy.write(chunk)
                check_size(str(pipe), copy.tell(), copy.tell())
        return Path(copy.name)

    def _add_folder(self, folder: Path, label: str) -> None:
        if not (files := data_files(folder)):
            raise GeoIEError(f"{label} holds no CSV, text, JSON Lines, Parquet or xlsx files.")
        self._add_files(files, folder)

    def _add_files(self, paths: Sequence[Path], root: Path) -> None:
        """Add these files, and mark them as a published split if their names show one."""
        for path in paths:
            with suppress(EmptySourceError) if len(paths) > 1 else nullcontext():
                self._add_file(path, path.relative_to(root).as_posix(), nested=True)
        # A table of users may have a `location`, which is a POI id only for want of another.
        visits = [each for each in self.found.visits if matching(POI_IDS, each.header)]
        if visits and "poi" not in self.options.chosen:
            self.found.others += [each for each in self.found.visits if each not in visits]
            self.found.visits = visits
        visits = self.found.visits
        parts = {table.label: part_named(table.label) for table in visits}
        # Two cities' files are not one split, but the part files of one folder are.
        sets = {_PART_FILES.split(label)[0]: part for label, part in parts.items()}
        named = [part for part in sets.values() if part is not None]
        is_split = len(set(named)) == len(named) and {TRAIN, TEST} <= set(named)
        for table in visits:
            table.part = parts[table.label] if is_split else None
        if is_split:
            rest = [table for table in visits if table.part is None]
            self.found.visits = [table for table in visits if table.part is not None]
            self.found.timed = [table for table in rest if "_checkins." in table.label.lower()]
            self.found.others += [table for table in rest if table not in self.found.timed]

    def _require_one_table(self, name: str, hint: str) -> None:
        """Refuse several tables of one kind, unless they form a split or the parts of one."""
        for kind, tables in (("visits", self.found.visits), ("POIs", self.found.pois)):
            if kind == "visits" and self.only_pois:
                continue
            whole = [each for each in tables if each.part is None and each.layout != "parquet"]
            if len(tables) > 1 and not all(_PART_FILES.search(each.label) for each in whole):
                labels = ", ".join(table.label for table in tables[:6])
                raise GeoIEError(f"{name} holds several tables of {kind}: {labels}.\n{hint}")

    def _add_file(self, path: Path, label: str, nested: bool = False) -> None:
        label = os.fsencode(label).decode(errors="replace")  # printable in any locale
        unpacked = unpack(path, label, self.scratch)
        if unpacked.is_dir():
            if nested and self.scratch in path.parents:
                raise GeoIEError(f"{label} is an archive in an archive. Unpack the outer one.")
            self._add_folder(unpacked, label)
            return
        for table in self._read(unpacked, label):
            self.add(table)
        if self.scratch in unpacked.parents:
            unpacked.unlink()

    def _read(self, path: Path, label: str) -> list[Table]:
        options, start = self.options, first_bytes(path)
        if not start:
            raise EmptySourceError(f"{label} is empty. Export or download it again.")
        if start.startswith(SQLITE_SIGNATURE):
            return [read_sqlite(path, options)]
        if options.query:
            raise GeoIEError(f"query= is for a database, and {label} is not one.")
        storage = storage_of(options.format) if options.format else _storage(start, path)
        if storage == "parquet":
            with path.open("rb") as file:
                return [read_parquet(file, label, options)]
        check_size(label, path.stat().st_size, path.stat().st_size)
        if storage == "xlsx":
            return read_workbook(path, label, options)
        if storage == "jsonl":
            return [read_json(path, label, options)]
        return [_unescaped(read_delimited(path, label, self._layouts(label), options), options)]

    def _layouts(self, label: str) -> Sequence[Layout]:
        """Return the headerless layouts to try on a file, the likeliest first."""
        if "poi_categories" in label.lower():
            return [LIU_CATEGORIES]
        if self.only_pois or "poi_coos" in label.lower():
            return [*POI_LAYOUTS, *VISIT_LAYOUTS]
        return [*VISIT_LAYOUTS, *POI_LAYOUTS]


def _unescaped(table: Table, options: ReadOptions) -> Table:
    """Remove the apostrophes that keep text from running as a formula. Only CSV has them."""
    columns = [
        unescape_formulas(column, _FORMULAS[role])
        for column in table.rows
        if (role := options.role_for(column.name)) in _FORMULAS
    ]
    return replace(table, rows=table.rows.with_columns(columns))


def _storage(start: bytes, path: Path) -> str:
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    if re.match(rb'\s*\{\s*"', start) or "json" in _suffix(path):
        return "jsonl"
    return "text"


def _suffix(path: Path) -> str:
    suffixes = [each.lower() for each in path.suffixes if each.lower() not in PACKED_SUFFIXES]
    return suffixes[-1] if suffixes else ""


def part_named(label: str) -> int | None:
    """Return the part of a split that is the last one named in a file's path, if any."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", label)
    named = (
        part
        for word in words[::-1]
        for pattern, part in _PARTS.items()
        if re.fullmatch(pattern, word.lower())
    )
    return next(named, None)
