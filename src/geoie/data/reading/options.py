"""The options with which a caller overrides what the reader would detect."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from geoie.data.reading.names import SPELLINGS, canonical, role_of
from geoie.errors import GeoIEError, suggestion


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
    extra: tuple[str, ...] = ()  # not a keyword: columns to load although they have no role

    def __post_init__(self) -> None:
        for role in self.chosen.keys() - SPELLINGS:
            raise GeoIEError(
                f"columns= maps our names to yours, and ours are {', '.join(SPELLINGS)}; "
                f"not {role!r}.{suggestion(role, SPELLINGS)}"
            )
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise GeoIEError(f"date_order= takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.decimal not in (None, ".", ","):
            raise GeoIEError(f"decimal= takes '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise GeoIEError(
                f"Unknown encoding {self.encoding!r}. Give a name such as encoding='cp1251'."
            ) from None

    @property
    def chosen(self) -> dict[str, list[str]]:
        """Map each role in `columns` to its columns: none, one, or a date and a time of day."""
        return {
            role: (name.split("+") if role == "time" else [name]) if name else []
            for role, name in (self.columns or {}).items()
        }

    def role_for(self, name: str) -> str | None:
        for role, names in self.chosen.items():
            if canonical(name) in map(canonical, names):
                return role
        return role_of(name)
