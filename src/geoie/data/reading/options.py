"""What a caller can say about a source when it does not speak for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from geoie.data.reading.names import ROLES
from geoie.errors import GeoIEError, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")


class Keywords(TypedDict, total=False):
    format: str | None
    columns: Mapping[str, str | None] | None
    query: str | None
    sheet: str | None
    encoding: str | None
    date_order: str | None
    decimal: str | None
    strict: bool


@dataclass(frozen=True)
class Options:
    format: str | None = None
    columns: Mapping[str, str | None] | None = None
    query: str | None = field(default=None, repr=False)
    sheet: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        for role in self.chosen:
            if role not in ROLES:
                raise GeoIEError(
                    f"--column takes OURS=YOURS, where OURS is one of {', '.join(ROLES)}; "
                    f"not {role!r}.{suggestion(role, ROLES)}"
                )
        if self.date_order not in (None, *DATE_ORDERS):
            raise GeoIEError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.decimal not in (None, ".", ","):
            raise GeoIEError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise GeoIEError(
                f"Unknown encoding {self.encoding!r}. --encoding takes names such as cp1251."
            ) from None

    @property
    def chosen(self) -> dict[str, list[str]]:
        """The columns named for each role: none to ignore it, two for a date and a clock time."""
        return {
            role: (name.split("+") if role == "time" else [name]) if name else []
            for role, name in (self.columns or {}).items()
        }
