"""The model file: safetensors, with a JSON manifest and a checksum. docs/model-file.md has more."""

import io
import json
import mmap
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from geoie.errors import GeoIEError
from geoie.runtime.files import atomic

FORMAT = 1


def write(
    path: str | PathLike[str], manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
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


def read(path: str | PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest, and arrays that are mapped, so that processes share their memory."""
    try:
        with Path(path).expanduser().open("rb") as file:
            # Copy-on-write: the arrays count as writable, so kernels need no second compilation.
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return _parse(mapped, path)
    except GeoIEError:
        raise
    except OSError as error:
        raise GeoIEError(f"Cannot open the model {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, SyntaxError, OverflowError):
        raise GeoIEError(
            f"{path} is not a geoie model, or is cut short or altered. Restore it or train again."
        ) from None


def _parse(
    mapped: mmap.mmap, path: str | PathLike[str]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    # The safetensors package copies arrays as it loads them, so its header is followed here.
    start = 8 + int.from_bytes(mapped[:8], "little")
    if start > len(mapped):
        raise ValueError("no header")
    header = json.loads(mapped[8:start])
    manifest = json.loads(header["__metadata__"]["geoie"])
    if manifest["format"] > FORMAT:
        raise GeoIEError(
            f"{path} is from a newer geoie (format {manifest['format']}; this one reads up to "
            f"{FORMAT}). Upgrade geoie."
        )
    arrays, size = {}, start
    for name, kind in manifest["types"].items():
        begin, end = header[name]["data_offsets"]
        raw = np.frombuffer(mapped, np.uint8, end - begin, start + begin)
        arrays[name] = raw.view(kind).reshape(header[name]["shape"])
        size += end - begin
    if size != len(mapped) or manifest.pop("checksum") != _checksum(manifest, arrays):
        raise ValueError("wrong checksum")
    return manifest, arrays


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(str(array.shape).encode() + name.encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


def pack_table(table: pl.DataFrame) -> np.ndarray:
    # The oldest layout copies each text out. Views could carry removed ids along in their buffers.
    buffer = io.BytesIO()
    table.rechunk().write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getvalue(), np.uint8)


def unpack_table(packed: np.ndarray) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(packed.data)).rechunk()


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `prefixed`."""
    return {
        name.removeprefix(f"{prefix}."): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}.")
    }
