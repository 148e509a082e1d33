"""A file with a valid checksum but bad arrays is refused, or else it works. It never crashes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import geoie
from geoie.models import BUILT_IN
from geoie.storage import model_file

RELEASED = Path(__file__).parent / "format1"


def corruptions(array):
    """Yield a label and a copy for each way to spoil the array's shape, type or indices."""
    for axis, size in enumerate(array.shape):
        yield f"shorter on axis {axis}", array.take(np.arange(size // 2), axis)
        yield f"empty on axis {axis}", array.take(np.arange(0), axis)
        yield f"longer on axis {axis}", np.concatenate([array, array], axis)
    yield "with another axis", array[None]
    yield "of another type", array.astype(np.int16 if array.dtype.kind == "f" else np.float32)
    # Arrays of single bytes are encoded tables.
    if array.dtype.kind in "iu" and array.itemsize > 1 and array.size:
        limits = np.iinfo(array.dtype)
        for value in (min(limits.max, 2**30), max(limits.min, -(2**30))):
            for index in (0, array.size // 2, -1):
                spoiled = array.copy()
                spoiled.flat[index] = value
                yield f"with {value} at {index}", spoiled


def use(model):
    assert len(model.recommend(k=3))
    if model.serves_new_users:
        model.recommend(visited=model.world.catalogue.ids[:2].to_list())


def try_each_corruption(path, prefix):
    manifest, arrays = model_file.read(path)
    use(geoie.load(path))
    for name in [name for name in arrays if name.startswith(prefix)]:
        others = {key: array for key, array in arrays.items() if key != name}
        cases = [(label, {name: array}) for label, array in corruptions(arrays[name])]
        for number, (label, changed) in enumerate([("missing", {}), *cases]):
            print(name, label, flush=True)
            spoiled = path.with_name(f"{name}-{number}")
            model_file.write(spoiled, manifest, others | changed)
            try:
                model = geoie.load(spoiled)
            except geoie.GeoIEError:
                continue
            use(model)


def assert_safe(model, folder, prefix):
    """Try the corruptions in another process, which a bad index may crash."""
    model.save(folder / "model")
    command = [sys.executable, __file__, folder / "model", prefix]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, (done.stdout.splitlines()[-1:], done.stderr[-2000:])


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_arrays_of_each_model(name, tmp_path):
    released, town = RELEASED / f"{name}.geoie", geoie.synthetic_city(users=80, pois=50)
    model = geoie.load(released) if released.exists() else geoie.create(name).fit(town)
    assert_safe(model, tmp_path, "model." if model.arrays else "world.")


def test_ease_with_more_users_than_pois(tmp_path):
    model = geoie.create("ease").fit(geoie.synthetic_city(users=80, pois=50))
    assert "weights" in model.arrays
    assert_safe(model, tmp_path, "model.")


if __name__ == "__main__":
    try_each_corruption(Path(sys.argv[1]), sys.argv[2])
