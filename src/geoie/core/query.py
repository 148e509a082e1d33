"""The query: the one type in which Python, the command line and HTTP ask for lists."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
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


_IDS = TypeAdapter[list[str]](Ids, config=ConfigDict(defer_build=True))


def parse_ids(ids: Any) -> list[str]:
    try:
        return _IDS.validate_python(ids)
    except ValidationError as error:
        raise GeoIEError(f"Bad ids: {describe(error)}.") from None


Value = StrictBool | StrictInt | StrictFloat | str


class Bounds(BaseModel):
    """A range of values, with both ends included."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min: Value | None = None
    max: Value | None = None


def _explain_conditions(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError('map each column to a value, a list, or {"min": 1, "max": 2}') from None


def _by_user(table: Any) -> dict[str | None, list[str]]:
    """Group a frame, a dict of columns or a list of rows by its column `user`."""
    try:
        if isinstance(table, list):
            pairs: Iterable[Any] = [(row.get("user"), row["poi"]) for row in table]
        else:
            pairs = zip(table["user"], table["poi"], strict=True)
        grouped: dict[str | None, list[str]] = {}
        for user, poi in pairs:
            user, poi = _as_text(user), _as_text(poi)
            if not isinstance(user, str | None) or not isinstance(poi, str):
                raise TypeError
            grouped.setdefault(user, []).append(sys.intern(str(poi)))
    except Exception:  # each kind of frame has its own error for a missing column
        raise ValueError(
            "give a table with the columns user and poi, as text or integers"
        ) from None
    return grouped


Conditions = Annotated[
    dict[str, Value | tuple[Value, ...] | Bounds], WrapValidator(_explain_conditions)
]
SentPois = Annotated[
    dict[str | None, list[str]],
    PlainValidator(_by_user, json_schema_input_type=list[dict[Literal["user", "poi"], str]]),
]


class Filters(BaseModel):
    """The options that both a query and a model's standing rules may set."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    category: Ids | None = Field(None, description="Keep POIs of any of these categories")
    exclude_category: Ids | None = Field(None, description="Drop POIs of any of these categories")
    exclude: Ids | None = Field(None, description="POIs to leave out")
    where: Conditions | None = Field(None, description="Conditions on columns of the POI table")
    max_per_category: int | None = Field(
        None, ge=0, lt=2**31, description="The most POIs of one main category; 0 for no limit"
    )
    novelty: float | None = Field(
        None, ge=0, le=1, description="How far to trade popular POIs for personal ones"
    )


class Query(Filters):
    """The validated arguments of `Model.recommend`, which `Model.stream` takes as one value.

    With neither `users` nor `visited`, it asks for every user's list.

    Example:
        >>> Query(users=["u1"], k=5, category="Cafe").category
        ['Cafe']
    """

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
    offset: int = Field(0, ge=0, lt=2**31, description="How many ranks to pass over, for paging")
    candidates: Ids | None = Field(None, description="List only among these POIs")
    skip: SentPois | None = Field(None, description="The user and poi of what was sent before")
    columns: Ids | None = Field(None, description="Further columns of the POI table to return")
    include_visited: bool = Field(False, description="Let visited POIs appear")
    unknown: Literal["error", "ignore"] = Field(
        "error", description="With 'ignore', unknown users have no history, and other ids drop"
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
