"""Fitting the examples of the OpenAPI document to the model being served.

Schemas write their examples with the stand-ins below, and any route that does so is covered.
"""

from statistics import mode
from typing import Any

from geoie.service.served import ServedModel

USERS = ("u1", "u2")
POIS = ("p3", "p9", "p7")
CATEGORY = "Cafe"
POSITION = [40.74, -73.99]
SEARCH = "central park"
# Their replacements come from this many of the most visited POIs.
SAMPLE = 100
# If every POI is withheld, none may be shown.
_STAND_IN = {"poi": POIS[0], "lat": POSITION[0], "lon": POSITION[1]}


class Examples:
    """Rewrites examples. Unless `name_users` is set, a history takes the place of each user."""

    def __init__(self, served: ServedModel, name_users: bool) -> None:
        model, world = served.model, served.model.world
        # The most visited POIs are public, and are not one person's history.
        popular = served.search.pois("", SAMPLE) or [_STAND_IN]
        first = popular[0]
        categories = [each["category"] for each in popular if each.get("category")]
        users = world.users.filter(world.histories.lengths > 0).head(len(USERS)).to_list()
        self._name_users = name_users and bool(users)
        self._serves_new_users = model.serves_new_users
        self._position = [round(first["lat"], 4), round(first["lon"], 4)]
        self._texts = {
            **dict(zip(POIS, [each["poi"] for each in popular] * len(POIS), strict=False)),
            **dict(zip(USERS, users * len(USERS) if self._name_users else [], strict=False)),
            CATEGORY: mode(categories or [CATEGORY]),
            SEARCH: (first.get("name") or first["poi"])[:100],
        }
        self._unusable: set[str] = set()
        if not categories:
            self._unusable |= {"category", "exclude_category", "max_per_category"}
        if not model.recommender.uses_time:
            self._unusable.add("at")
        if not self._name_users:
            self._unusable.add("prefix")

    def rewrite(self, node: Any) -> Any:
        """Return a copy of the document, or of a part of it, with examples that work."""
        if isinstance(node, list):
            return [self.rewrite(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "in" in node and "examples" in node.get("schema", {}):
            # Swagger UI fills a parameter in from this key alone.
            node = node | {"example": node["schema"]["examples"][0]}
        return {
            key: self._fitted(value) if key in ("example", "examples") else self.rewrite(value)
            for key, value in node.items()
        }

    def _fitted(self, value: Any) -> Any:
        if value == POSITION:
            return self._position
        if isinstance(value, str):
            return self._texts.get(value, value)
        if isinstance(value, list):
            return [self._fitted(each) for each in value]
        if isinstance(value, dict):
            return {key: self._fitted(each) for key, each in self._usable(value).items()}
        return value

    def _usable(self, body: dict[str, Any]) -> dict[str, Any]:
        body = {key: value for key, value in body.items() if key not in self._unusable}
        if not self._name_users and body.keys() & {"user", "users"}:
            rest = {key: value for key, value in body.items() if key not in ("user", "users")}
            body = {"visited": list(POIS[:2])} | rest
        if "visited" in body and not self._serves_new_users:
            body["visited"] = []
        return body
