"""The query: the one type in which Python, the command line and HTTP ask for lists."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from geoie.errors import GeoIEError, describe

# What the Python API accepts. Ids are text, and a whole number stands for its digits.
Id = str | int
IdList = Id | Iterable[Id]
VisitList = Id | Iterable[Id | dict[str, Any]]


def _as_list(value: Any) -> Any:
    """Accept a single id, a NumPy array or a Series in place of a list."""
    if isinstance(value, str | int | dict):
        return [value]
    if hasattr(value, "to_dicts"):
        return value.to_dicts()
    return value.tolist() if hasattr(value, "tolist") else value


def _as_text(value: Any) -> Any:
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    return str(value) if whole else value


def _now_or_time(value: Any) -> Any:
    """Resolve "now". A short number such as 20 or "1930" is no time, though pydantic takes it."""
    if isinstance(value, str) and value.strip().lower() == "now":
        return datetime.now(UTC)
    if isinstance(value, str | int | float) and len(str(value).partition(".")[0]) < 9:
        raise ValueError('write a time as 2024-05-03T20:00, with or without an offset, or as "now"')
    return value


def _plausible(time: datetime) -> datetime:
    if not 1900 <= time.year < 2200:
        raise ValueError("the year must be from 1900 to 2199")
    return time


TextId = Annotated[str, BeforeValidator(_as_text)]
Ids = Annotated[list[TextId], BeforeValidator(_as_list)]
Time = Annotated[datetime, BeforeValidator(_now_or_time), AfterValidator(_plausible)]


class Visit(BaseModel):
    """One of a query's own visits. A bare id stands for a visit without a time."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    poi: TextId
    time: Time | None = None


def _as_visit(value: Any) -> Any:
    return value if isinstance(value, dict | Visit) else {"poi": value}


Visited = Annotated[
    list[Annotated[Visit, BeforeValidator(_as_visit, json_schema_input_type=str | Visit)]],
    BeforeValidator(_as_list),
]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


def parse_ids(ids: Any) -> list[str]:
    try:
        return TypeAdapter(Ids).validate_python(ids)
    except ValidationError as error:
        raise GeoIEError(f"Bad ids: {describe(error)}.") from None


class Query(BaseModel):
    """The validated arguments of `Model.recommend`, which `Model.stream` takes as one value.

    With neither `users` nor `visited`, it asks for every user's list.

    Example:
        >>> Query(users=["u1"], k=5, category="Cafe").category
        ['Cafe']
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    users: Ids | None = Field(None, description="Whose lists to give")
    visited: Visited | None = Field(
        None, description="A new person's visits, or the fresh ones of the user named, oldest first"
    )
    at: Time | None = Field(None, description='When the person wants to go: a time, or "now"')
    k: int = Field(10, ge=1, description="The length of a list")
    near: tuple[Latitude, Longitude] | None = Field(
        None, description="Latitude and longitude: where the person is, or the centre of within_km"
    )
    within_km: float | None = Field(None, gt=0, description="Search this far around `near`")
    category: Ids | None = Field(None, description="Keep POIs of any of these categories")
    exclude: Ids | None = Field(None, description="POIs to leave out")
    include_visited: bool = Field(False, description="Let visited POIs appear")
    unknown: Literal["error", "ignore"] = Field(
        "error", description="With 'ignore', unknown users have no history and unknown POIs drop"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.within_km is not None and self.near is None:
            raise ValueError("a radius needs a centre; give near as well")
        if self.visited is not None and self.users is not None and len(self.users) != 1:
            raise ValueError("visited belongs to one person; name one user or none")
        return self

    @classmethod
    def parse(cls, **keywords: Any) -> Self:
        """Build a query, raising `GeoIEError` in place of pydantic's error."""
        try:
            return cls(**keywords)
        except ValidationError as error:
            raise GeoIEError(f"Bad query: {describe(error)}.") from None
