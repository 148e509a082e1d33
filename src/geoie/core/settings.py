"""The base of each model's settings, which serve `--set`, tuning and the model file alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from geoie.errors import GeoIEError, describe, suggestion


@dataclass(frozen=True)
class Range:
    """Values to search, ends included. Whole numbers if both ends are `int`."""

    low: float
    high: float
    log: bool = False


SearchSpace = Mapping[str, Range | tuple[Any, ...]]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    search_space: ClassVar[SearchSpace] = {}

    @classmethod
    def parse(cls, values: Mapping[str, Any], model: str) -> Self:
        for key in values:
            if key not in cls.model_fields:
                known = f" Its settings are: {', '.join(cls.model_fields) or 'none'}."
                hint = suggestion(key, cls.model_fields) or known
                raise GeoIEError(f"The model {model} has no setting {key!r}.{hint}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise GeoIEError(f"Bad setting for {model}: {describe(error)}.") from None
