"""The base class of a model's settings, which serve `--set`, tuning and the model file alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geoie.errors import GeoIEError, describe, suggestion


@dataclass(frozen=True)
class Range:
    """The values that `tune` searches for one setting, both ends included.

    The values are whole numbers if both ends are `int`. With `log`, they are drawn on a log scale.

    Example:
        >>> Range(0.001, 0.1, log=True)
        Range(low=0.001, high=0.1, log=True)
    """

    low: float
    high: float
    log: bool = False


SearchSpace = Mapping[str, Range | tuple[Any, ...]]


class Settings(BaseModel):
    """A frozen pydantic model. `search_space` maps a setting to a `Range` or a tuple of choices."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    search_space: ClassVar[SearchSpace] = {}

    min_visitors: int = Field(
        3, ge=0, description="POIs with fewer visitors are private. With 0, not even homes are"
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], model: str) -> Self:
        """Validate the settings of the model named `model`, or raise `GeoIEError`."""
        for key in values:
            if key not in cls.model_fields:
                known = f" Its settings are: {', '.join(cls.model_fields) or 'none'}."
                hint = suggestion(key, cls.model_fields) or known
                raise GeoIEError(f"The model {model} has no setting {key!r}.{hint}")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise GeoIEError(f"Bad setting for {model}: {describe(error)}.") from None
