"""How the service is set up, and the set-ups that it refuses."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address

from geoie.errors import GeoIEError

HOST = "127.0.0.1"
PORT = 8000
STREET_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
MAX_WORKERS = 256
MIN_TOKEN_LENGTH = 16
_TILE_ORIGIN = re.compile(r"https?://[\w.:\[\]-]+(?=/)", re.ASCII)


@dataclass(frozen=True)
class Options:
    host: str = HOST
    port: int = PORT
    workers: int = 1
    threads: int | None = None
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    tiles: str = STREET_TILES

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise GeoIEError(f"The port must be from 0 to 65535, not {self.port}.")
        if not 1 <= self.workers <= MAX_WORKERS:
            raise GeoIEError(f"workers must be from 1 to {MAX_WORKERS}, not {self.workers}.")
        if self.token is None and not self.on_loopback:
            raise GeoIEError(
                f"The model holds people's movements, so serving on {self.host!r} needs a token. "
                "Set GEOIE_TOKEN, for example to the output of: openssl rand -hex 24"
            )
        if self.token and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", self.token):
            raise GeoIEError(
                f"The token must be at least {MIN_TOKEN_LENGTH} ASCII characters, without spaces."
            )
        if not (_TILE_ORIGIN.match(self.tiles) and "{z}" in self.tiles):
            raise GeoIEError(f"The tiles' address must look like {STREET_TILES}")

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def tile_origin(self) -> str:
        return _TILE_ORIGIN.findall(self.tiles)[0]
