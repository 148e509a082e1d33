"""Find and parse the tables in a source: a file, folder, glob, archive, database or frame."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import gettempdir

from geoie.data.reading.databases import SQLITE_SIGNATURE, is_url, read_database, read_sqlite
from geoie.data.reading.delimited import read_delimited
from geoie.data.reading.frames import read_frame, read_parquet
from geoie.data.reading.geometry import add_positions
from geoie.data.reading.json_lines import read_json
from geoie.data.reading.layouts import LIU_CATEGORIES, likely_layouts, storage_of
from geoie.data.reading.names import POI_IDS, matching
from geoie.data.reading.options import ReadOptions
from geoie.data.reading.table import Table, roles_among
from geoie.data.reading.unpacking import PACKED_SUFFIXES, check_size, needs_unpacking, unpack
from geoie.data.reading.workbooks import read_workbook
from geoie.data.visits import TEST, TRAIN, VALIDATION
from geoie.errors import EmptySourceError, GeoIEError
from geoie.runtime.files import first_bytes
from geoie.runtime.scratch import remove_abandoned, scratch_folder

_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("tune", "dev", "eval", "val", "valid", "validate", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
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
    with suppress(OSError):  # a killed process may have left unpacked visits behind
        remove_abandoned(Path(gettempdir()), [os.geteuid() if os.name == "posix" else 0])
    if is_url(source):
        return _grouped([read_database(str(source), options)], options, only_pois)
    if not isinstance(source, str | os.PathLike):
        return _grouped([read_frame(source, options)], options, only_pois)
    name, reader = os.path.expanduser(source), _FileReader(options, only_pois)
    if (path := Path(name)).exists():
        tables = reader.folder(path, name) if path.is_dir() else reader.file(path, path.name)
        found = _grouped(tables, options, only_pois)
        if not only_pois:
            _require_one_table(found.visits, "visits", name)
        _require_one_table(found.pois, "POIs", name)
        return found
    if paths := list(map(Path, sorted(filter(os.path.isfile, glob.glob(name, recursive=True))))):
        root = Path(os.path.commonpath([each.parent for each in paths]))
        found = _grouped(reader.files(paths, root), options, only_pois)
        found.visits += found.others  # their missing columns must be reported
        return found
    if "password" in name or re.search(r":.*@", name):
        raise GeoIEError("No such file. Write a database as postgresql://user@host/database.")
    raise GeoIEError(f"No such file or folder: {name}")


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


def _grouped(tables: Sequence[Table], options: ReadOptions, only_pois: bool) -> SourceTables:
    """Group tables by their columns, and mark the parts of a split by their files' names."""
    found, visits = SourceTables(), list[Table]()
    # A table of users may have a `location`, which is a POI id only for want of another.
    with_ids = [t for t in tables if t.has("user", options) and matching(POI_IDS, t.header)]
    for table in tables:
        add_positions(table, options)
        roles = roles_among(table.header, options)
        if {"user", "poi"} <= roles and not (only_pois and "lat" in roles):
            is_visits = table in with_ids or not with_ids or "poi" in options.chosen
            (visits if is_visits else found.others).append(table)
        elif {"poi", "lat", "lon"} <= roles:
            found.pois.append(table)
        elif table.header == LIU_CATEGORIES.columns:
            found.categories.append(table)
        else:
            found.others.append(table)
    # Two cities' files are not one split, but the part files of one folder are.
    sets = {_PART_FILES.split(table.label)[0]: part_named(table.label) for table in visits}
    named = [part for part in sets.values() if part is not None]
    if len(set(named)) < len(named) or not {TRAIN, TEST} <= set(named):
        return replace(found, visits=visits)
    for table in visits:
        table.part = part_named(table.label)
        rest = found.timed if "_checkins." in table.label.lower() else found.others
        (rest if table.part is None else found.visits).append(table)
    return found


def _require_one_table(tables: Sequence[Table], kind: str, name: str) -> None:
    """Refuse several tables of one kind, unless they form a split or the parts of one."""
    whole = [each for each in tables if each.part is None and each.layout != "parquet"]
    if len(tables) > 1 and not all(_PART_FILES.search(each.label) for each in whole):
        hint = "Choose a sheet with sheet= or unpack an archive and name a file."
        if os.path.isdir(name):
            hint = "Name one, or several with a pattern such as 'folder/*.csv'."
        labels = ", ".join(table.label for table in tables[:6])
        raise GeoIEError(f"{name} holds several tables of {kind}: {labels}.\n{hint}")


@dataclass(frozen=True)
class _FileReader:
    """Parses files, folders and archives into tables."""

    options: ReadOptions
    only_pois: bool
    in_archive: bool = False

    def folder(self, folder: Path, label: str) -> list[Table]:
        if not (paths := data_files(folder)):
            raise GeoIEError(f"{label} holds no CSV, text, JSON Lines, Parquet or xlsx files.")
        return self.files(paths, folder)

    def files(self, paths: Sequence[Path], root: Path) -> list[Table]:
        tables = []
        for path in paths:
            with suppress(EmptySourceError) if len(paths) > 1 else nullcontext():
                tables += self.file(path, path.relative_to(root).as_posix())
        return tables

    def file(self, path: Path, label: str) -> list[Table]:
        label = os.fsencode(label).decode(errors="replace")  # printable in any locale
        if not needs_unpacking(path):
            return self._parse(path, label)
        with scratch_folder() as scratch:
            if (unpacked := unpack(path, label, scratch)).is_file():
                return self._parse(unpacked, label)
            if self.in_archive:
                raise GeoIEError(f"{label} is an archive in an archive. Unpack the outer one.")
            return replace(self, in_archive=True).folder(unpacked, label)

    def _parse(self, path: Path, label: str) -> list[Table]:
        options, start = self.options, first_bytes(path)
        if not start:
            raise EmptySourceError(f"{label} is empty. Export or download it again.")
        if start.startswith(SQLITE_SIGNATURE):
            return [read_sqlite(path, options)]
        if start.startswith((b"7z\xbc\xaf", b"Rar!\x1a")):
            raise GeoIEError(f"{label} is packed with 7-Zip or RAR. Unpack it first.")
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
        return [read_delimited(path, label, likely_layouts(label, self.only_pois), options)]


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
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", label)]
    return next((_PARTS[word] for word in reversed(words) if word in _PARTS), None)
