"""The options with which a caller overrides what the reader would detect."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from geoie.data.reading.names import ROLES
from geoie.errors import GeoIEError, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ReadOptions:
    """The validated keywords of `geoie.read`, which documents each of them."""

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
        """Map each role in `columns` to the source's column names.

        An ignored role has no names, and a time given as a date and a time of day has two.
        """
        return {
            role: (name.split("+") if role == "time" else [name]) if name else []
            for role, name in (self.columns or {}).items()
        }
