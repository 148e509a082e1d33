"""Unpack compressed files and archives to a scratch folder, within limits on their size."""

import bz2
import gzip
import lzma
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from geoie.errors import GeoIEError
from geoie.runtime.files import first_bytes

MAX_UNPACKED_BYTES = 32 * 2**30
MAX_RATIO = 200  # check-ins compress about 3 to 20 times
RATIO_APPLIES_FROM_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**22
_ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_UNPACK_ERRORS = (
    EOFError,
    OSError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz")


def check_size(label: str, unpacked: int, packed: int) -> None:
    """Refuse data that is too large, or so compressed that it may be a zip bomb."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise GeoIEError(
            f"{label} is over {MAX_UNPACKED_BYTES >> 30} GiB unpacked. Convert it to Parquet."
        )
    if unpacked > max(RATIO_APPLIES_FROM_BYTES, MAX_RATIO * packed):
        raise GeoIEError(
            f"{label} unpacks to over {MAX_RATIO} times its size, which visits do not. "
            "If you trust it, unpack it yourself."
        )


def needs_unpacking(path: Path) -> bool:
    """Return whether a path is a pipe, a compressed file or an archive."""
    if not path.is_file():
        return True
    start = first_bytes(path)
    return start.startswith((*_OPENERS, _ZIP)) or _is_tar(start)


def unpack(path: Path, label: str, scratch: Path) -> Path:
    """Return the path of the decompressed file, or of a folder if the file is an archive.

    An uncompressed file or a workbook is returned as it is. A pipe is copied first, because the
    parsers read their input more than once.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        if not path.is_file():
            path = _copy(path, label, nullcontext, scratch / "stream")
        for signature, opener in _OPENERS.items():
            if first_bytes(path).startswith(signature):
                path = _copy(path, label, opener, Path(tempfile.mkdtemp(dir=scratch), path.stem))
        if (start := first_bytes(path)).startswith(_ZIP):
            return _unzip(path, label, folder)
        return _untar(path, label, folder) if _is_tar(start) else path
    except _UNPACK_ERRORS as error:
        raise GeoIEError(
            f"Cannot unpack {label}: {error}. Download or copy it again, or unpack it yourself."
        ) from None


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar" and b"\0" in start


def _copy(path: Path, label: str, opener: Callable[[BinaryIO], Any], target: Path) -> Path:
    with path.open("rb") as packed, opener(packed) as stream, target.open("wb") as output:
        while chunk := stream.read(_CHUNK_BYTES):
            output.write(chunk)
            check_size(label, output.tell(), (output if stream is packed else packed).tell())
    return target


def _unzip(path: Path, label: str, folder: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        # zipfile never yields more than a member's declared size, nor writes outside the folder.
        check_size(label, sum(each.file_size for each in archive.infolist()), path.stat().st_size)
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            return path
        archive.extractall(folder)
    return folder


def _untar(path: Path, label: str, folder: Path) -> Path:
    with tarfile.open(path) as archive:
        files = [member for member in archive if member.isfile()]
        check_size(label, sum(member.size for member in files), path.stat().st_size)
        archive.extractall(folder, files, filter="data")
    return folder
