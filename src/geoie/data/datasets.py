"""Public check-in data sets, with their credit, their terms and a cached download."""

import os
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
    terms: str = _NO_LICENCE


DATASETS = {
    "gowalla": Dataset(
        "Gowalla check-ins worldwide, 2009 to 2010",
        _CHO,
        "https://snap.stanford.edu/data/loc-gowalla_totalCheckins.txt.gz",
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
    ),
}


def fetch(name: str, cache: Path | None = None, url: str | None = None) -> list[Path]:
    """Return a data set's files, and download them unless they are cached. `url` is a mirror."""
    if name not in DATASETS:
        raise GeoIEError(
            f"Unknown data set {name!r}.{suggestion(name, DATASETS)} "
            f"The names are {', '.join(DATASETS)}."
        )
    cache = cache or Path(os.environ.get("GEOIE_DATA") or user_cache_path("geoie") / "datasets")
    folder = cache.expanduser().resolve() / name
    if not folder.is_dir():
        _download(DATASETS[name], url or DATASETS[name].url, folder)
    return data_files(folder)


def _download(dataset: Dataset, url: str, folder: Path) -> None:
    """Download and unpack an archive. `folder` is created only once both have succeeded."""
    require_extra("datasets", "requests")
    import requests

    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(beside=folder) as scratch:
        archive = scratch / Path(dataset.url).name
        try:
            with requests.get(url, stream=True, timeout=_SECONDS_OF_SILENCE) as response:
                response.raise_for_status()
                size = int(response.headers.get("Content-Length", 0)) or None
                with archive.open("wb") as file, progress(archive.name, size) as advance:
                    for chunk in response.iter_content(2**16):
                        advance(file.write(chunk))
                        check_size(archive.name, file.tell(), file.tell())
        except requests.RequestException as error:
            status = error.response is not None and f"HTTP {error.response.status_code}"
            raise GeoIEError(
                f"Cannot download {archive.name}: {status or type(error).__name__}. "
                "Check the network, or name a mirror with --url."
            ) from None
        unpacked = unpack(archive, archive.name, scratch)
        if unpacked == archive:
            raise GeoIEError(
                f"What arrived as {archive.name} is no archive; the address may have moved. "
                "Name a mirror with --url."
            )
        (unpacked if unpacked.is_dir() else unpacked.parent).rename(folder)
