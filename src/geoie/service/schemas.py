"""What requests and answers hold, and the limits on requests."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from geoie.core.query import Ids, Query, Visited
from geoie.core.query import Visit as QueryVisit

MAX_BODY_BYTES = 1 << 20
MAX_K = 1_000
MAX_BATCH = 1_000
MAX_ROWS = 100_000
MAX_HISTORY = 10_000
MAX_TEXT = 1_000


def _at_most(limit: int) -> BeforeValidator:
    """Refuse a long list before any of its items is validated."""

    def check(value: Any) -> Any:
        if isinstance(value, list) and len(value) > limit:
            raise ValueError(f"the limit is {limit:,} items, and this has {len(value):,}")
        return value

    return BeforeValidator(check)


def _limited(name: str, limit: int) -> Any:
    return Field(None, description=f"{Query.model_fields[name].description}; at most {limit:,}")


def _examples(*examples: dict[str, Any]) -> ConfigDict:
    return ConfigDict(
        extra="forbid", str_max_length=MAX_TEXT, json_schema_extra={"examples": list(examples)}
    )


def _whole_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Id = Annotated[str, BeforeValidator(_whole_as_text)]
Names = Annotated[Ids | None, _at_most(MAX_BATCH)]
Visits = Annotated[Visited | None, _at_most(MAX_HISTORY)]


class ListRequest(Query):
    """A query within the limits of the service."""

    exclude: Annotated[Ids | None, _at_most(MAX_HISTORY)] = _limited("exclude", MAX_HISTORY)
    candidates: Annotated[Ids | None, _at_most(MAX_HISTORY)] = _limited("candidates", MAX_HISTORY)
    category: Names = _limited("category", MAX_BATCH)
    exclude_category: Names = _limited("exclude_category", MAX_BATCH)
    columns: Names = _limited("columns", MAX_BATCH)
    k: int = Field(10, ge=1, le=MAX_K, description=Query.model_fields["k"].description)
    offset: int = Field(
        0, ge=0, le=MAX_HISTORY, description=Query.model_fields["offset"].description
    )

    @property
    def rows(self) -> int:
        """The number of POIs that have to be ranked for all the people."""
        return max(self.offset + self.k, len(self.candidates or ())) * len(self.users or [None])


class SimilarRequest(ListRequest):
    """A POI, and filters for the list of POIs like it."""

    model_config = _examples({"poi": "p7", "k": 5}, {"poi": "p7", "category": ["Cafe"]})

    poi: Id
    users: SkipJsonSchema[None] = None
    visited: SkipJsonSchema[None] = None
    skip: SkipJsonSchema[None] = None

    def query(self) -> Query:
        return self.model_copy(update={"visited": [QueryVisit(poi=self.poi)]})


class AudienceRequest(BaseModel):
    model_config = _examples({"poi": "p7", "k": 100})

    poi: Id
    k: int = Field(100, ge=1, le=MAX_ROWS)


class RecommendRequest(ListRequest):
    """Whose list to give: `user`, `users`, `visited` or `near`, or a sensible mix of them."""

    model_config = _examples(
        {"user": "u1", "k": 10},
        {"visited": ["p3", "p9"], "near": [40.74, -73.99], "within_km": 2},
        {"users": ["u1", "u2"], "category": ["Cafe"]},
    )

    user: Id | None = Field(None, description="One user, in place of `users`")
    users: Annotated[Ids | None, _at_most(MAX_BATCH)] = _limited("users", MAX_BATCH)
    visited: Visits = _limited("visited", MAX_HISTORY)

    @model_validator(mode="after")
    def _check_people(self) -> Self:
        if self.users is not None:
            if self.user is not None:
                raise ValueError("give user or users, not both")
            _check_rows(self.rows)
        elif self.user is None and self.visited is None and self.near is None:
            raise ValueError("say for whom: give user, users, visited or near")
        return self

    def query(self) -> Query:
        """Return the library's query. There, naming nobody would ask for every user."""
        if self.user is not None:
            return self.model_copy(update={"users": [self.user]})
        if self.users is None and self.visited is None:
            return self.model_copy(update={"visited": []})
        return self


class Batch(BaseModel):
    model_config = _examples({"queries": [{"user": "u1"}, {"visited": ["p3"], "k": 5}]})

    queries: Annotated[list[RecommendRequest], _at_most(MAX_BATCH)] = Field(
        description=f"Up to {MAX_BATCH:,}"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rows(sum(request.rows for request in self.queries))
        return self


def _check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(
            f"the limit is {MAX_ROWS:,} rows (people times ranks), and this has {rows:,}"
        )


class Person(BaseModel):
    """A user, a new person's visits, or a user and their fresh visits."""

    model_config = _examples({"user": "u1"}, {"visited": ["p3", "p9"]})

    user: Id | None = None
    visited: Visits = _limited("visited", MAX_HISTORY)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.user is None and self.visited is None:
            raise ValueError("say for whom: give user or visited")
        return self


class ExplainRequest(RecommendRequest):
    """The query of one person's list, and the POI to explain."""

    model_config = _examples({"poi": "p7", "user": "u1"}, {"poi": "p7", "visited": ["p3", "p9"]})

    poi: Id


class UserSearch(BaseModel):
    model_config = _examples({"prefix": "u1", "k": 10})

    prefix: str = ""
    k: int = Field(10, ge=1, le=MAX_K)
    skip: int = Field(0, ge=0, lt=2**31, description="How many matches to pass over")


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and how to fix it")


class Poi(BaseModel):
    poi: str
    lat: float
    lon: float
    name: str | None = None
    category: str | None = None


class SimilarPoi(Poi):
    rank: int
    score: float
    distance_km: float = Field(description="From `near`, or else from the POI")


class SimilarPois(BaseModel):
    items: list[SimilarPoi]


class LikelyVisitor(BaseModel):
    user: str
    rank: int
    score: float = Field(description="The chance that they are the POI's next new visitor")


class Audience(BaseModel):
    items: list[LikelyVisitor]


class Recommendation(Poi):
    user: str | None
    rank: int
    score: float
    path: str = Field(description="How the list came about, such as known-user or promoted")
    distance_km: float | None = Field(None, description="From `near`")


class Recommendations(BaseModel):
    items: list[Recommendation]
    note: str | None = Field(None, description="Why there are no items, if none is in reach")


class Refusal(Problem):
    status: int


class Results(BaseModel):
    results: list[Recommendations | Refusal]


class Features(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[dict[str, Any]]


class Share(BaseModel):
    part: str = Field(description="Such as visit, popularity, distance or time")
    reason: str = Field(description="The same in words")
    share: float = Field(description="May be negative")
    poi: str | None = Field(description="For a visit, whose other POI fields follow")
    distance_km: float | None


class Explanation(BaseModel):
    score: float = Field(description="The sum of the shares")
    sentence: str = Field(description="The strongest reasons, addressed to the person")
    items: list[Share]


class Visit(Poi):
    count: float


class History(BaseModel):
    items: list[Visit]


class User(BaseModel):
    user: str
    pois: int = Field(description="How many POIs the user has visited")


class Users(BaseModel):
    items: list[User]


class Place(Poi):
    visitors: int
    closed: bool


class Places(BaseModel):
    items: list[Place]


class Flow(Poi):
    rank: int
    strength: float = Field(description="This POI's share of the moves on this side, from 0 to 1")
    distance_km: float
    observed: bool = Field(description="Whether enough people made this move; else an estimate")
    people: int | None = Field(description="How many made it, or null for an estimate")
    directed: bool = Field(
        description="False without times: both sides then list POIs that share visitors"
    )


class Influence(Place):
    influence: float | None = Field(
        description="The share of visits that lead on to somewhere new within three hours. "
        "Null for a closed, private or unvisited POI, as is susceptibility"
    )
    susceptibility: float | None = Field(
        description="The share of first-time visitors who come from another POI within three hours"
    )
    sends: list[Flow]
    receives: list[Flow]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    model: str
    version: str = Field(description="The start of the model file's SHA-256")
    refused: bool = Field(description="The newest file is broken, so an older model is served")


class Decay(BaseModel):
    km: list[float]
    weight: list[float]


class About(BaseModel):
    model: str
    version: str
    users: int
    pois: int
    categories: list[str]
    serves_new_users: bool
    uses_time: bool = Field(description="Whether `at` changes this model's lists")
    explains: bool = Field(description="Whether /explain and /influence work with this model")
    decay: Decay | None
