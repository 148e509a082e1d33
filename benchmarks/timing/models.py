"""Training each built-in model and listing for every user, as whole commands."""

import tempfile

import geoie
from geoie.models import BUILT_IN
from timing.common import command


def rows(given):
    yield "Model", "`train`, s", "`recommend --all`, s", "Peak, GB"
    timed = geoie.read(given.visits[0]).time is not None
    with tempfile.TemporaryDirectory() as folder:
        for name in BUILT_IN:
            if timed or not geoie.create(name).needs_times:
                geoie.create(name).fit(geoie.synthetic_city(200, 300)).recommend()  # compiles
                fit = command("train", given.visits[0], "--model", name, "-o", f"{folder}/{name}")
                lists = command("recommend", f"{folder}/{name}", "--all", "-o", f"{folder}/a.csv")
                yield (
                    f"`{name}`",
                    f"{fit[0]:.1f}",
                    f"{lists[0]:.1f}",
                    f"{max(fit[1], lists[1]):.2f}",
                )
