"""Decorators for Numba kernels, which compile on first use, are cached on disk and release the GIL.

Python calls a `kernel` or a `no_alloc_kernel`. Only other compiled code calls a `subroutine` or an
`inline` function. A kernel runs on one thread, and `threads.parallel_map` runs several at once.
"""

import functools
import getpass
import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, event

Kernel = Callable[..., Any]
log = logging.getLogger("geoie")
_GEOIE_IMPORT = re.compile(rb"^from (geoie[\w.]*) import (\w*)", re.MULTILINE)


def kernel(function: Kernel) -> Kernel:
    """Compile a function that Python calls."""
    return _cached(function, counts_references=True)


def no_alloc_kernel(function: Kernel) -> Kernel:
    """Compile a kernel that allocates no arrays, and so needs no atomic reference counting."""
    return _cached(function, counts_references=False)


def subroutine(function: Kernel) -> Kernel:
    """Compile a function that only kernels call. It must not allocate or return an array."""
    return _internal(function)


def inline(function: Kernel) -> Kernel:
    """Compile a small `subroutine` into each of its callers."""
    return _internal(function, forceinline=True)


def vectorized(function: Kernel) -> Kernel:
    """Compile a `subroutine` whose sums LLVM may reorder, so that plain loops use SIMD.

    The order is fixed at compile time, so results still do not depend on the thread.
    """
    return _internal(function, fastmath={"reassoc", "contract", "nsz", "nnan"})


def _internal(function: Kernel, fastmath: bool | set[str] = False, **options: Any) -> Kernel:
    return numba.njit(
        function,
        # Left unset, it would come from whichever caller happened to be compiled first.
        fastmath=fastmath,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        **options,
    )


def _cached(function: Kernel, counts_references: bool) -> Kernel:
    compiled = numba.njit(
        function, nogil=True, fastmath=False, error_model="numpy", _nrt=counts_references
    )
    if root := _cache_root():
        previous = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / _source_hash(function.__module__))
        try:
            compiled._cache = _SelfRepairingCache(function)
        finally:
            numba.config.CACHE_DIR = previous
    return compiled


class _SelfRepairingCache(caching.FunctionCache):
    """Numba's disk cache, except that a file cut short by a crash counts as a cache miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except EOFError, pickle.UnpicklingError:
            self.flush()
            return None


@functools.cache
def _cache_root() -> Path | None:
    """Return the first usable cache folder, or None.

    Cached kernels are executable code, so a folder under the shared /tmp must be ours alone.
    """
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    usual = Path(chosen) / "geoie" if chosen else platformdirs.user_cache_path("geoie")
    owner = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    for folder in (usual, Path(tempfile.gettempdir()) / f"geoie-{owner}"):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        status = folder.lstat()
        private = os.name == "nt" or (status.st_uid == owner and not status.st_mode & 0o022)
        if (folder == usual or private) and os.access(folder, os.W_OK):
            return folder / "kernels"
    return None


@functools.cache
def _source_hash(module: str) -> str:
    """Hash a module's source with that of every geoie module that it imports, however indirectly.

    A kernel embeds the functions and constants that it imports, but Numba invalidates its cache
    only when the kernel's own file changes. So this hash names the cache folder.
    """
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    digest = hashlib.sha256(source)
    for package, name in _GEOIE_IMPORT.findall(source):
        imported = package.decode()
        if (submodule := f"{imported}.{name.decode()}") in sys.modules:
            imported = submodule
        if imported in sys.modules:
            digest.update(_source_hash(imported).encode())
    return digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Logs one line when compiling starts, which explains a slow first run."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("geoie."):
            self.said = True
            log.info("Compiling kernels for this processor. Each is compiled only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
