"""The command line. Commands import the library only when they run, so that help is instant."""

import io
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

import geoie
from geoie.errors import GeoIEError

# Each is a function of that name in a module of that name.
COMMANDS = (
    "demo",
    "inspect",
    "train",
    "recommend",
    "explain",
    "similar",
    "audience",
    "influence",
    "update",
    "evaluate",
    "tune",
    "reproduce",
    "serve",
    "datasets",
)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Recommends places a person has not yet visited, and says why.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # they would print local variables, histories among them
    )
    app.callback()(_global_options)
    for name in COMMANDS:
        app.command()(getattr(import_module(f"geoie.cli.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"geoie {geoie.__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    notes = logging.getLogger("geoie")
    notes.addHandler(logging.StreamHandler(sys.stderr))
    notes.setLevel(logging.INFO)
    notes.propagate = False
    _unwind_on_signals()
    _check_output()
    try:
        try:
            build_app()(prog_name="geoie")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        sys.exit(1)
    except (GeoIEError, OSError) as error:
        # The library words its advice for Python and HTTP.
        advice = str(error).replace("set unknown to 'ignore'", "give --unknown ignore")
        sys.exit(f"Error: {advice}")


def _unwind_on_signals() -> None:
    """Exit by an exception on SIGTERM and SIGHUP, so that scratch folders are removed."""

    def stop(number: int, frame: object) -> None:
        if not isinstance(sys.exception(), SystemExit):  # a repeat must not cut the clean-up short
            sys.exit(128 + number)

    for number in signal.Signals:
        # Under nohup, SIGHUP stays ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, stop)


def _check_output() -> None:
    """Put a buffer under standard output. Under PYTHONUNBUFFERED, a short write would be lost."""
    if sys.stdout is None:  # it was closed, and a read-only stand-in makes any write fail
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
    if not sys.stdout.isatty():
        buffer = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        encoding, errors = sys.stdout.encoding, sys.stdout.errors
        sys.stdout = io.TextIOWrapper(buffer, encoding, errors, line_buffering=True)


class _Output(io.FileIO):
    """Standard output, which reports its first failure and discards what follows."""

    def write(self, data: Any, /) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            # Python flushes once more as it exits, and would print a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise GeoIEError(
                f"Cannot write to standard output: {error.strerror}. The output is incomplete."
            ) from None
