"""The ranks at which lists are cut off and scored."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple, Self

from geoie.errors import GeoIEError

CUTOFFS = (1, 2, 3, 5, 10, 15, 20)  # the paper's
MAIN_CUTOFF = 10
MAX_CUTOFF = 1000


class Cutoffs(NamedTuple):
    """`chosen` holds the caller's cut-offs in their order, or is empty for the task's defaults."""

    chosen: tuple[int, ...] = ()

    @classmethod
    def parse(cls, given: int | Iterable[int] | None) -> Self:
        if given is None:
            return cls()
        listed = list(given) if isinstance(given, Iterable) else [given]
        if not listed or not all(isinstance(k, Integral) and 1 <= k <= MAX_CUTOFF for k in listed):
            raise GeoIEError(f"Cut-offs are whole numbers from 1 to {MAX_CUTOFF}, not {given!r}.")
        return cls(tuple(dict.fromkeys(map(int, listed))))

    @property
    def main(self) -> int:
        """The cut-off by which models are ordered and tested."""
        return self.chosen[0] if self.chosen and MAIN_CUTOFF not in self.chosen else MAIN_CUTOFF

    @property
    def list_length(self) -> int:
        return max((*CUTOFFS, *self.chosen))

    def ascending(self, default: Iterable[int] = CUTOFFS) -> list[int]:
        return sorted(self.chosen or default)
