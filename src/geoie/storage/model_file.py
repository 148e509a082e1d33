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
from typing import Any

import numpy as np
from polars.exceptions import PolarsError

from geoie.errors import GeoIEError
from geoie.runtime.files import atomic
from geoie.storage.arrays import Arrays

FORMAT = 2


def write(
    path: str | PathLike[str], manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write the file atomically. A new file is readable by its owner alone."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    types = {name: array.dtype.str for name, array in arrays.items()}
    content = json.loads(json.dumps({**manifest, "format": FORMAT, "types": types}))
    text = json.dumps({**content, "checksum": _checksum(content, arrays)}, sort_keys=True)
    with atomic(path) as scratch:
        try:
            save_file(arrays, scratch, metadata={"geoie": text})
        except SafetensorError as error:
            raise GeoIEError(f"Cannot write {path}: {error}") from None
        scratch.chmod(0o600)  # it holds people's movements


def read(path: str | PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    """Return the manifest and the arrays, which are memory-mapped so that processes share them."""
    with refusing_damage(path), Path(path).expanduser().open("rb") as file:
        # Copy-on-write arrays count as writable, so kernels need no second compilation.
        return _parse(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), path)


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


def _parse(content: mmap.mmap, path: str | PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    # The safetensors package copies arrays as it loads them, so its header is followed here.
    start = 8 + int.from_bytes(content[:8], "little")
    if start > len(content):
        raise ValueError("no header")
    header = json.loads(content[8:start])
    manifest = json.loads(header["__metadata__"]["geoie"])
    if manifest["format"] > FORMAT:
        raise GeoIEError(
            f"{path} is from a newer geoie (format {manifest['format']}; this one reads up to "
            f"{FORMAT}). Upgrade geoie."
        )
    arrays, size = {}, start
    for name, dtype in manifest["types"].items():
        begin, end = header[name]["data_offsets"]
        raw = np.frombuffer(content, np.uint8, end - begin, start + begin)
        arrays[name] = raw.view(dtype).reshape(header[name]["shape"])
        size += end - begin
    if size != len(content) or manifest.pop("checksum") != _checksum(manifest, arrays):
        raise ValueError("wrong checksum")
    return manifest, arrays


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(str(array.shape).encode() + name.encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
