"""The command line. Commands import the library only when they run, so that help is instant."""

import logging
import os
import sys
from importlib import import_module

import typer

from geoie.errors import GeoIEError

# Each is a function of that name in a module of that name.
COMMANDS = (
    "demo",
    "inspect",
    "train",
    "recommend",
    "explain",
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
    for name in COMMANDS:
        app.command()(getattr(import_module(f"geoie.cli.{name}"), name))
    return app


def main() -> None:
    notes = logging.getLogger("geoie")
    notes.addHandler(logging.StreamHandler(sys.stderr))
    notes.setLevel(logging.INFO)
    notes.propagate = False
    try:
        build_app()(prog_name="geoie")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (GeoIEError, OSError) as error:
        sys.exit(f"Error: {error}")
