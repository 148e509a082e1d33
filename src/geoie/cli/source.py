"""The VISITS argument and the reading options, which all commands share."""

import functools
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from geoie.cli.options import parse_assignments

if TYPE_CHECKING:
    from geoie.data.catalogue import Catalogue
    from geoie.data.visits import Visits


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
        _option("--column", "OURS=YOURS", "As in time=Local_Time; time= ignores it. Repeatable."),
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

    def read_pois(self) -> "Catalogue":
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

    def read(self, catalogue: "Catalogue | None" = None) -> "Visits":
        """Read the visits and log a summary. A `catalogue` replaces --pois and its options."""
        from geoie.data.inspection import summary
        from geoie.data.reading import read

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
    left out.
    """
    fields = dict(inspect.signature(Source).parameters)
    if optional:
        fields["visits"] = fields["visits"].replace(default="")
    _, *own = inspect.signature(command).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *fields.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Source(**{name: given.pop(name) for name in fields}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
