"""The decorators for Numba kernels: compiled on first use, cached on disk, free of the GIL."""

import functools
import getpass
import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

Kernel = Callable[..., Any]
log = logging.getLogger("geoie")


def kernel(function: Kernel) -> Kernel:
    """A kernel that Python calls. It runs on one thread; `threads.spread` runs many."""
    return _cached(function, counts_references=True)


def no_alloc_kernel(function: Kernel) -> Kernel:
    """A `kernel` that allocates nothing. Threads then do not fight over reference counts."""
    return _cached(function, counts_references=False)


def _cached(function: Kernel, counts_references: bool) -> Kernel:
    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=counts_references)
    if root := _cache_root():
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / _fingerprint(function.__module__))
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = theirs
    return compiled


def subroutine(function: Kernel) -> Kernel:
    """A step that only kernels call. It counts no references, so it must not return an array."""
    return _step(function, forceinline=False)


def inline(function: Kernel) -> Kernel:
    """A small `subroutine` step, merged into its caller."""
    return _step(function, forceinline=True)


def _step(function: Kernel, forceinline: bool) -> Kernel:
    return numba.njit(
        function,
        error_model="numpy",
        forceinline=forceinline,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )


@functools.cache
def _cache_root() -> Path | None:
    """The first usable folder. Cached kernels are code, so a shared folder must be ours alone."""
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
def _fingerprint(name: str) -> str:
    """A hash of a module and of the kernels it imports: Numba notices only the former changing."""
    module = sys.modules[name]
    imported = {
        getattr(value, "__module__", "")
        for value in vars(module).values()
        if type(value).__module__.startswith("numba") or hasattr(value, "_fields")
    }
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for other in sorted(imported - {name}):
        if other.startswith("geoie."):
            digest.update(_fingerprint(other).encode())
    return digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("geoie."):
            self.said = True
            log.info("Compiling kernels for this processor. Each is compiled only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
