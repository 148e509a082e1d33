"""The same work on a Ray cluster. docs/scaling.md is the manual.

Importing this package needs no Ray: `connect` checks for it first.
"""

from geoie.cluster.connecting import connect
from geoie.cluster.fitting import fit_on_cluster

__all__ = ["connect", "fit_on_cluster"]
