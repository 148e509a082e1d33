"""Standing rules: what a model's owner wants of every list. They are stored with the model."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geoie.core.query import Filters, Ids
from geoie.errors import GeoIEError, describe

RulesSource = str | PathLike[str] | Mapping[str, Any]


class Promotion(BaseModel):
    """Ranks that are set aside for some POIs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    share: float = Field(gt=0, le=0.5, description="The share of the ranks")
    pois: Ids = Field([], description="The POIs to promote")
    new: bool = Field(False, description="Whether to promote POIs with under three visitors too")
    within_km: float = Field(25, gt=0, description="How near to the person a POI has to be")


class Rules(Filters):
    """Their filters always apply. Their cap and their novelty are defaults that a query may set."""

    promote: Promotion | None = None

    @classmethod
    def read(cls, source: RulesSource | Rules) -> Self:
        """Read a TOML file, or take a mapping with the same keys."""
        try:
            if isinstance(source, str | PathLike):
                source = tomllib.loads(Path(source).expanduser().read_text(encoding="utf-8-sig"))
            return cls.model_validate(source)
        except OSError as error:
            raise GeoIEError(f"Cannot open the rules {source}: {error.strerror}.") from None
        except ValidationError as error:
            keys = ", ".join(cls.model_fields)
            raise GeoIEError(f"Bad rules: {describe(error)}. The keys are {keys}.") from None
        except ValueError as error:
            raise GeoIEError(f"The rules {source} must be TOML, saved as UTF-8: {error}.") from None


NO_RULES = Rules.read({})
