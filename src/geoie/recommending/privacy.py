"""Which POIs are private: those with too few visitors to hide among, and homes.

docs/privacy.md describes the rules and their limits.
"""

import re

import numpy as np

from geoie.data.catalogue import Catalogue

# With fewer users than this, hardly any POI would pass the floor on visitors, so it is off.
MIN_USERS = 50
# It must match a whole category, or a whole level of one, so that "Home Goods Store" is no home.
_HOME = re.compile(
    r"((private|my|family|friend'?s?'?) )?(homes?|houses?|residences?|residential|dwellings?)"
    r"|(residential|apartment|condo(minium)?) (building|complex|block)s?"
    r"|(apartments?|condo(minium)?s?)( (or|and|&) (apartments?|condos?))?|housing development"
    r"|(college )?residence hall|dorm(itory|s)?|semi ?detached house|detached"
    r"|casa|hogar|domicili?o|domicile|maison|zuhause|wohnung|wohnhaus|residência|自宅|住宅|дом"
)
_LEVEL_SEPARATORS = re.compile(r"[>|;=→]| / ")


def is_home(category: str) -> bool:
    """Return whether a category such as "Home (private)" says that the place is somebody's home."""
    words = re.sub(r"\(.*?\)", "", category).replace("_", " ").casefold()
    return any(_HOME.fullmatch(level.strip()) for level in _LEVEL_SEPARATORS.split(words))


def homes(catalogue: Catalogue) -> np.ndarray:
    """Flag the POIs that have a kind of home among their categories."""
    return catalogue.categories.having(is_home)


def floor_in_force(min_visitors: int, users: int) -> int:
    """Return the floor for a log of this size. A floor of 1 still protects homes; 0 does not."""
    return min_visitors if users >= MIN_USERS else min(min_visitors, 1)
