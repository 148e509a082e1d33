"""The service under load on loopback, beside ALS with the same server and the same batching."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import geoie
from timing.als import FACTORS, MODELS, fit_als
from timing.common import server, service

CONNECTIONS, SECONDS = 32, 3
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(run, latency)
  local errors = run.errors.status + run.errors.connect + run.errors.read + run.errors.timeout
  print(run.requests / run.duration * 1e6, latency:percentile(50), latency:percentile(99), errors)
end
"""


def baseline(visits: str) -> None:
    """The service's own server, middleware, batching and encoder around other work."""
    import uvicorn
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    from geoie.recommending.world import World
    from geoie.service.admission import Workload
    from geoie.service.app import app_without_routes
    from geoie.service.metrics import Metrics
    from geoie.service.micro_batching import MicroBatcher
    from geoie.service.options import Options
    from geoie.service.responses import Json
    from geoie.service.running import configure, listen
    from geoie.service.schemas import RecommendRequest

    threadpool_limits(1, "blas")
    world = World.of(geoie.read(visits))
    seen, ids = csr_matrix(world.histories.matrix(len(world.catalogue))), world.catalogue.ids
    als = fit_als(seen, iterations=2)  # only speed counts
    options, ids = Options(port=0), ids.to_list()
    web = app_without_routes(options, Metrics(None), Workload())

    @web.post("/nothing")
    async def nothing(request: RecommendRequest):
        return Json({"items": []})

    def answer_batch(requests):
        rows = [world.user_rows[request.user] for request in requests]
        lists = als.recommend(np.array(rows), seen[rows], max(request.k for request in requests))
        return [
            Json(
                {"items": [{"poi": ids[p], "score": s} for p, s in zip(pois, scores, strict=True)]}
            )
            for pois, scores in zip(*(each.tolist() for each in lists), strict=True)
        ]

    batcher = MicroBatcher(answer_batch)

    @web.post("/als")
    async def recommend(request: RecommendRequest):
        return await batcher.submit(request)

    web.router.routes.reverse()  # these routes are tried first
    listener = listen(options)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(configure(lambda: web)).run([listener])


def wrk(url: str, folder: Path, connections: int, seconds: int) -> list[float]:
    """Requests a second, and p50 and p99 in ms."""
    load = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
    command = ["wrk", *load, "-s", folder / "post.lua", url, "--", folder / "bodies"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate, p50, p99, errors = map(float, output.splitlines()[-1].split())
    if errors:
        sys.exit(f"{errors:.0f} requests to {url} failed.")
    return [rate, p50 / 1000, p99 / 1000]


def rows(given):
    """Each server has one worker, and lists the top 10 for users in random order."""
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on the PATH.")
    data = geoie.read(given.visits[0])
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "post.lua").write_text(WRK_SCRIPT)
        users = data.users.shuffle(seed=0)
        (folder / "bodies").write_text("".join(json.dumps({"user": u}) + "\n" for u in users))
        others = stack.enter_context(server("-m", __name__, given.visits[0]))
        urls = {"No work": f"{others}/nothing", f"ALS, {FACTORS} factors": f"{others}/als"}
        for name in MODELS:
            geoie.create(name).fit(data).save(folder / name)
            urls[f"`{name}`"] = stack.enter_context(service(folder / name)) + "/recommend"
        runs = {name: [] for name in urls}
        for url in urls.values():
            wrk(url, folder, CONNECTIONS, 1)
        for _ in range(given.rounds):
            for name, url in urls.items():
                crowd = wrk(url, folder, CONNECTIONS, SECONDS)
                runs[name].append(crowd + wrk(url, folder, 1, 1)[1:2])
    yield "Behind the same server", "Requests/s", "p50, ms", "p99, ms", "p50 alone, ms"
    for name, run in runs.items():
        rate, *times = np.median(run, axis=0)
        yield name, f"{rate:,.0f}", *(f"{time:.2f}" for time in times)


if __name__ == "__main__":
    baseline(sys.argv[1])
