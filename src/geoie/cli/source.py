"""The VISITS argument and the reading options, the same for every command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from geoie.data.visits import Visits


@dataclass(frozen=True)
class Source:
    visits: Annotated[str, Argument(metavar="VISITS", help="A file or folder of visits.")]
    pois: Annotated[str | None, Option(metavar="FILE", help="A table of POIs.")] = None

    def read(self) -> "Visits":
        from geoie.data.reading import read

        return read(self.visits)


def reads_visits(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a `Source`, with that class's fields."""
    fields = inspect.signature(Source).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *fields.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Source(**{name: given.pop(name) for name in fields}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
