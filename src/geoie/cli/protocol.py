"""The options that filter and split visits, which evaluate, tune and reproduce share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

_OPTIONS: dict[str, Any] = {
    "split": Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="published, date, time (each user's latest visits) or random [default: published "
            "if there is one; else with times date, or time in reproduce; else random].",
        ),
    ],
    "date": Annotated[
        str | None, Option(metavar="ISO", help="Test on all visits from this moment (UTC) on.")
    ],
    "validation_share": Annotated[float | None, Option(metavar="SHARE", help="[default: 0.15]")],
    "test_share": Annotated[float | None, Option(metavar="SHARE", help="[default: 0.15]")],
    "min_pois": Annotated[
        int | None, Option(metavar="N", help="Drop users with fewer POIs (the paper: 10 or 40).")
    ],
    "min_visitors": Annotated[
        int | None, Option(metavar="N", help="Drop POIs with fewer visitors (the paper: 10 or 40).")
    ],
    "split_seed": Annotated[
        int | None, Option(metavar="N", help="For the random split and equal times [default: 0].")
    ],
}


def splits_visits(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that it takes the protocol's options on the command line.

    The command receives those that the user gave as a dictionary, in its `protocol` parameter.
    """
    own = inspect.signature(command).parameters
    parameters = [each for each in own.values() if each.name != "protocol"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]

    @functools.wraps(command)
    def run(*arguments: Any, **given: Any) -> None:
        protocol = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        command(*arguments, protocol=protocol, **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
