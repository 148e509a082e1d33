"""The container of a model file: safetensors, with a JSON manifest and a checksum.

docs/model-file.md describes the format.
"""

import json
import mmap
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from polars.exceptions import PolarsError

from geoie.errors import GeoIEError
from geoie.runtime.files import atomic
from geoie.storage.arrays import Arrays

FORMAT = 2
_MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit


def write(
    path: str | PathLike[str], manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> int:
    """Write the file atomically and return its checksum. A new file is private to its owner."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    types = {name: array.dtype.str for name, array in arrays.items()}
    content = json.loads(json.dumps({**manifest, "format": FORMAT, "types": types}))
    checksum = _checksum(content, arrays)
    text = json.dumps({**content, "checksum": checksum}, sort_keys=True)
    with atomic(path) as scratch:
        try:
            save_file(arrays, scratch, metadata={"geoie": text})
        except SafetensorError as error:
            raise GeoIEError(f"Cannot write {path}: {error}") from None
        scratch.chmod(0o600)  # it holds people's movements
    return checksum


def read(path: str | PathLike[str], mapped: bool = False) -> tuple[dict[str, Any], Arrays]:
    """Return the manifest and the arrays.

    `mapped` lets processes share the arrays' memory, but writing to the file would then crash them.
    """
    with refusing_damage(path), Path(path).expanduser().open("rb") as file:
        header = _read_header(file)
        if not mapped:
            return _parse(header, np.fromfile(file, np.uint8), path)
        # Copy-on-write arrays count as writable, so kernels need no second compilation.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return _parse(header, np.frombuffer(content, np.uint8, offset=file.tell()), path)


def checksum_of(path: Path) -> int | None:
    """Return the checksum of a file that is about to be replaced, or None if it is absent or empty.

    Any other kind of file is refused, so that a model never replaces it.
    """
    if not path.exists() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        try:
            return int(_manifest(_read_header(file))["checksum"])
        except ValueError, LookupError, TypeError:
            raise GeoIEError(
                f"{path} exists and is not a geoie model, so it is not replaced. "
                "Name another file, or delete this one."
            ) from None


def _read_header(file: BinaryIO) -> dict[str, Any]:
    # The safetensors package cannot map arrays, so its simple header is followed here.
    size = int.from_bytes(file.read(8), "little")
    if size > _MAX_HEADER_BYTES:
        raise ValueError("no header")
    return json.loads(file.read(size))


def _manifest(header: dict[str, Any]) -> dict[str, Any]:
    return json.loads(header["__metadata__"]["geoie"])


@contextmanager
def refusing_damage(path: str | PathLike[str]) -> Iterator[None]:
    """Turn the errors that opening or decoding a bad model file raises into one clear message."""
    try:
        yield
    except GeoIEError:
        raise
    except OSError as error:
        raise GeoIEError(f"Cannot open the model {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, SyntaxError, OverflowError, PolarsError) as error:
        raise GeoIEError(
            f"{path} is not a geoie model, or is cut short or altered. Restore it or train again."
        ) from error


def _parse(
    header: dict[str, Any], data: np.ndarray, path: str | PathLike[str]
) -> tuple[dict[str, Any], Arrays]:
    manifest = _manifest(header)
    if manifest["format"] > FORMAT:
        raise GeoIEError(
            f"{path} is from a newer geoie (format {manifest['format']}; this one reads up to "
            f"{FORMAT}). Upgrade geoie."
        )
    arrays = {
        name: data[slice(*header[name]["data_offsets"])].view(dtype).reshape(header[name]["shape"])
        for name, dtype in manifest["types"].items()
    }
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    size = sum(array.nbytes for array in arrays.values())
    if size != len(data) or manifest["checksum"] != _checksum(content, arrays):
        raise ValueError("wrong checksum")
    return manifest, arrays


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(str(array.shape).encode() + name.encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
