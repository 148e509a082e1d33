"""Public check-in data sets, with their credit, their terms and a cached download."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from geoie.data.reading.sources import data_files
from geoie.data.reading.unpacking import check_size, unpack
from geoie.errors import GeoIEError, require_extra, suggestion
from geoie.runtime.progress import progress
from geoie.runtime.scratch import scratch_folder

_NO_LICENCE = "Research data with no licence to redistribute. Cite the paper; see its home page."
_CHO = "Cho, Myers and Leskovec, Friendship and Mobility, KDD 2011; hosted by Stanford SNAP"
_SECONDS_OF_SILENCE = 30


@dataclass(frozen=True)
class Dataset:
    about: str
    credit: str
    url: str
    sha256: str | None = None  # of the archive, where one has been published
    terms: str = _NO_LICENCE


DATASETS = {
    "gowalla": Dataset(
        "Gowalla check-ins worldwide, 2009 to 2010",
        _CHO,
        "https://snap.stanford.edu/data/loc-gowalla_totalCheckins.txt.gz",
        "c1c3e19effba649b6c89aeab3c1f9459fad88cfdc2b460fc70fd54e295d83ea0",
    ),
    "brightkite": Dataset(
        "Brightkite check-ins worldwide, 2008 to 2010",
        _CHO,
        "https://snap.stanford.edu/data/loc-brightkite_totalCheckins.txt.gz",
    ),
    "yuan": Dataset(
        "Foursquare check-ins in Singapore, and Gowalla's in California and Nevada",
        "Yuan, Cong, Ma, Sun and Magnenat-Thalmann, "
        "Time-aware Point-of-interest Recommendation, SIGIR 2013",
        "https://personal.ntu.edu.sg/gaocong/data/poidata.zip",
    ),
    "tsmc2014": Dataset(
        "Foursquare check-ins in New York and Tokyo, with categories, 2012 to 2013",
        "Yang, Zhang, Zheng and Yu, Modeling User Activity Preference by Leveraging "
        "User Spatial Temporal Characteristics in LBSNs, IEEE TSMC 2015",
        "http://www-public.imtbs-tsp.eu/~zhang_da/pub/dataset_tsmc2014.zip",
        "cbe3fdab373d24b09b5fc53509c8958c77ff72b6c1a68589ce337d4f9a80235b",
    ),
}


def fetch(
    name: str, cache: Path | None = None, url: str | None = None, sha256: str | None = None
) -> list[Path]:
    """Return a data set's files, and download them unless they are cached.

    `url` is a mirror. Its archive must have the set's known hash too, unless `sha256` replaces it.
    """
    if name not in DATASETS:
        raise GeoIEError(
            f"Unknown data set {name!r}.{suggestion(name, DATASETS)} "
            f"The names are {', '.join(DATASETS)}."
        )
    if sha256 is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", sha256):
        raise GeoIEError(f"A SHA-256 hash is 64 hexadecimal digits, not {sha256!r}.")
    cache = cache or Path(os.environ.get("GEOIE_DATA") or user_cache_path("geoie") / "datasets")
    folder, dataset = cache.expanduser().resolve() / name, DATASETS[name]
    if not folder.is_dir():
        require_extra("datasets", "pooch")
        folder.parent.mkdir(parents=True, exist_ok=True)
        # `folder` appears only once the archive has arrived, passed its check and been unpacked.
        with scratch_folder(beside=folder) as scratch:
            archive = scratch / Path(dataset.url).name
            _download(url or dataset.url, sha256 or dataset.sha256, archive)
            _unpacked_folder(archive).rename(folder)
    return data_files(folder)


def _download(url: str, sha256: str | None, archive: Path) -> None:
    import pooch
    from requests import RequestException

    pooch.get_logger().setLevel("WARNING")  # its notes show the address, with any password in it
    try:
        with _Meter(archive.name) as meter:
            downloader = pooch.HTTPDownloader(meter, 2**16, timeout=_SECONDS_OF_SILENCE)
            pooch.retrieve(url, sha256, archive.name, archive.parent, downloader=downloader)
    except RequestException as error:
        status = error.response is not None and f"HTTP {error.response.status_code}"
        raise GeoIEError(
            f"Cannot download {archive.name}: {status or type(error).__name__}. "
            "Check the network, or name a mirror with --url."
        ) from None
    except GeoIEError:
        raise
    except ValueError as error:
        if "does not match the known hash" not in str(error):
            raise GeoIEError(f"Cannot download {archive.name}: the address is malformed.") from None
        raise GeoIEError(
            f"What arrived as {archive.name} does not have the SHA-256 hash {sha256}, so it was "
            "deleted.\nTry again or name a mirror with --url. To take another version that you "
            "trust, give its hash with --sha256."
        ) from None


def _unpacked_folder(archive: Path) -> Path:
    unpacked = unpack(archive, archive.name, archive.parent)
    if unpacked == archive:
        raise GeoIEError(
            f"What arrived as {archive.name} is no archive; the address may have moved. "
            "Name a mirror with --url."
        )
    return unpacked if unpacked.is_dir() else unpacked.parent


class _Meter(ExitStack):
    """A progress bar with the methods that pooch calls. It also stops an endless download."""

    total = 0  # pooch sets this before the first update

    def __init__(self, label: str) -> None:
        super().__init__()
        self._label, self._received = label, 0
        self._advance: Callable[[float], None] | None = None

    def update(self, size: int) -> None:
        if self._advance is None:
            self._advance = self.enter_context(progress(self._label, self.total or None))
        self._advance(size)
        self._received += size
        check_size(self._label, self._received, self._received)

    def reset(self) -> None:
        self._received = 0
