"""The same work on a Ray cluster. docs/scaling.md is the manual.

Importing this package needs no Ray: `connect` checks for it first.
"""

from geoie.cluster.connecting import connect

__all__ = ["connect"]
