"""The VISITS argument and the reading options, which all commands share."""

import ast
import functools
import inspect
import logging
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from geoie.cli.options import parse_assignments
from geoie.errors import GeoIEError

if TYPE_CHECKING:
    from geoie.data.catalogue import Catalogue
    from geoie.data.visits import Visits

_STRING = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
# A keyword of `geoie.read` in a message: alone, as in `sheet=`, or with a Python literal.
_KEYWORD = re.compile(
    r"(?<![-\w])(pois|(?:poi_)?(?:columns|format|query)|sheet|encoding|date_order|decimal|strict)="
    rf"(True|{_STRING}|\{{(?:'\w+': (?:None|{_STRING})(?:, )?)+\}}|(?= ))"
)


def with_flags(message: str) -> str:
    """Respell the Python keywords that a message of the readers advises as command-line flags."""

    def respell(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-").replace("columns", "column")
        value = ast.literal_eval(match[2] or "True")
        if isinstance(value, dict):
            pairs = [f"{ours}={yours or ''}" for ours, yours in value.items()]
            return " ".join(f"{flag} {shlex.quote(pair)}" for pair in pairs)
        return flag if value is True else f"{flag} {shlex.quote(value)}"

    return _KEYWORD.sub(respell, message)


def _log_with_flags(record: logging.LogRecord) -> bool:
    record.msg, record.args = with_flags(record.getMessage()), None
    return True


def _is_model_file(name: str) -> bool:
    from geoie.storage.model_file import checksum_of

    path = os.path.expanduser(name)
    try:  # looking into a pipe would use up its first bytes
        return os.path.isfile(path) and checksum_of(Path(path)) is not None
    except GeoIEError, OSError:
        return False


def _option(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help)


@dataclass(frozen=True, repr=False)  # a URL may hold a password
class Source:
    """The command-line values that say where the visits are and how to read them."""

    visits: Annotated[
        str, Argument(metavar="VISITS", help="A file, folder, 'glob' or database URL of visits.")
    ]
    pois: Annotated[str | None, _option("--pois", "FILE", "A table of POIs.")] = None
    column: Annotated[
        list[str] | None,
        _option(
            "--column",
            "OURS=YOURS",
            "As in time=Local_Time or split=Fold; time= ignores that column. Repeatable.",
        ),
    ] = None
    poi_column: Annotated[
        list[str] | None, _option("--poi-column", "OURS=YOURS", "The same, for --pois alone.")
    ] = None
    input_format: Annotated[
        str | None,
        _option("--format", "NAME", "A layout such as snap, or columns: user,poi,lat,lon."),
    ] = None
    poi_format: Annotated[str | None, _option("--poi-format", "NAME", "The same, for --pois.")] = (
        None
    )
    query: Annotated[str | None, _option("--query", "SQL", "Selects visits in a database.")] = None
    poi_query: Annotated[str | None, _option("--poi-query", "SQL", "Selects POIs.")] = None
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of visits.")] = None
    encoding: Annotated[str | None, _option("--encoding", "NAME", "Such as cp1251.")] = None
    date_order: Annotated[
        str | None, _option("--date-order", "dmy|mdy|ymd", "For dates such as 3/4/2012.")
    ] = None
    decimal: Annotated[str | None, _option("--decimal", ".|,", "For counts such as 1.200.")] = None
    strict: Annotated[bool, Option("--strict", help="Refuse bad rows; do not skip them.")] = False

    @property
    def name(self) -> str:
        """What a report may call the visits. It gives no folder, host or password away."""
        return "a database" if "://" in self.visits else Path(os.path.abspath(self.visits)).name

    def read_pois(self) -> Catalogue:
        """Read only the table of POIs."""
        from geoie.data.reading import read_pois

        return read_pois(
            self.pois or self.visits,
            columns=parse_assignments(self.poi_column, "--poi-column"),
            format=self.poi_format,
            query=self.poi_query,
            encoding=self.encoding,
            strict=self.strict,
        )

    def read(self, catalogue: Catalogue | None = None) -> Visits:
        """Read the visits and log a summary. A `catalogue` replaces --pois and its options."""
        from geoie.data.inspection import summary
        from geoie.data.reading import read

        if _is_model_file(self.visits):
            raise GeoIEError(f"{self.visits} is a trained model. Give a file of visits here.")
        of_pois: dict[str, Any] = {
            "pois": self.pois,
            "poi_columns": parse_assignments(self.poi_column, "--poi-column"),
            "poi_format": self.poi_format,
            "poi_query": self.poi_query,
        }
        visits = read(
            self.visits,
            **(of_pois if catalogue is None else {"pois": catalogue}),
            columns=parse_assignments(self.column, "--column"),
            format=self.input_format,
            query=self.query,
            sheet=self.sheet,
            encoding=self.encoding,
            date_order=self.date_order,
            decimal=self.decimal,
            strict=self.strict,
        )
        logging.getLogger("geoie").info("%s", summary(visits))
        return visits


def reads_visits(command: Callable[..., None], optional: bool = False) -> Callable[..., None]:
    """Decorate a command so that it takes the fields of `Source` as command-line parameters.

    The command receives them as one `Source`, its first argument. With `optional`, VISITS may be
    left out. Its errors and warnings advise flags in place of Python keywords.
    """
    fields = dict(inspect.signature(Source).parameters)
    if optional:
        fields["visits"] = fields["visits"].replace(default="")
    _, *own = inspect.signature(command).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *fields.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        log = logging.getLogger("geoie")
        log.addFilter(_log_with_flags)
        try:
            command(Source(**{name: given.pop(name) for name in fields}), **given)
        except GeoIEError as error:
            error.args = (with_flags(str(error)),)
            raise
        finally:
            log.removeFilter(_log_with_flags)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
