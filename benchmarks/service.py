"""The service under load on loopback. Each command prints Markdown.

python benchmarks/service.py rates VISITS   GeoIE, the default model, ALS and no work (needs wrk)
python benchmarks/service.py soak VISITS    checks every answer while the model file changes
"""

import asyncio
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import httpx
import numpy as np
import typer

import geoie
from geoie.models import DEFAULT_MODEL

CONNECTIONS = 32
SWAPS = 10
ALS_FACTORS = 256
NOTHING = "Nothing, as an ordinary FastAPI endpoint"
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

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)


@contextmanager
def server(*arguments: object) -> Iterator[str]:
    """Runs Python with these arguments, and yields the address that it prints."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (address := re.search(r"http://\S+", said)):
                if not (line := process.stderr.readline()):
                    sys.exit(f"The server did not start:\n{said}")
                said += line
            yield address[0]
        finally:
            process.terminate()


def service(path: Path, workers: int = 1) -> Any:
    return server("-m", "geoie", "serve", path, "--port", 0, "--workers", workers)


@app.command(hidden=True)
def baseline(visits: str) -> None:
    """The service's own server, middleware, batching and encoder around other work."""
    import uvicorn
    from implicit.cpu.als import AlternatingLeastSquares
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
    als = AlternatingLeastSquares(ALS_FACTORS, iterations=2, random_state=0)  # only speed counts
    als.fit(seen, show_progress=False)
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


@app.command()
def rates(
    visits: str,
    models: Annotated[list[str] | None, typer.Option("--model")] = None,
    seconds: int = 5,
    rounds: int = 3,
) -> None:
    """One worker each, top 10 for users in random order. The median of interleaved rounds."""
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on the PATH.")
    data = geoie.read(visits)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "post.lua").write_text(WRK_SCRIPT)
        users = data.users.shuffle(seed=0)
        (folder / "bodies").write_text("".join(json.dumps({"user": u}) + "\n" for u in users))
        others = stack.enter_context(server(__file__, "baseline", visits))
        urls = {
            NOTHING: f"{others}/nothing",
            f"implicit ALS, {ALS_FACTORS} factors": f"{others}/als",
        }
        for name in models or ["geoie", DEFAULT_MODEL]:
            geoie.create(name).fit(data).save(folder / name)
            urls[f"`{name}`"] = stack.enter_context(service(folder / name)) + "/recommend"
        runs: dict[str, list[list[float]]] = {name: [] for name in urls}
        for url in urls.values():
            wrk(url, folder, CONNECTIONS, 1)
        for _ in range(rounds):
            for name, url in urls.items():
                crowd = wrk(url, folder, CONNECTIONS, seconds)
                runs[name].append(crowd + wrk(url, folder, 1, max(seconds // 2, 1))[1:])
    medians = {
        name: [*map(statistics.median, zip(*run, strict=True))] for name, run in runs.items()
    }
    print(f"{len(data.users):,} users, {len(data.catalogue):,} POIs, {CONNECTIONS} connections.\n")
    print("| Behind the same set-up | Requests/s | Of the first | p50, ms | p99, ms ", end="")
    print("| p50 alone | p99 alone |\n|---|" + "--:|" * 6)
    for name, (rate, *times) in medians.items():
        cells = [name, f"{rate:,.0f}", f"{rate / medians[NOTHING][0]:.0%}"]
        print("|", " | ".join(cells + [f"{time:.2f}" for time in times]), "|")


def mixed_queries(data: geoie.Visits, count: int) -> list[dict[str, Any]]:
    rng, catalogue, queries = np.random.default_rng(0), data.catalogue, []
    for number, user in enumerate(data.users.sample(count, with_replacement=True, seed=0)):
        pois = rng.integers(len(catalogue), size=3)
        near = [float(catalogue.lat[pois[0]]), float(catalogue.lon[pois[0]])]
        rarer = [{"visited": catalogue.ids[pois].to_list()}, {"user": user, "near": near}]
        queries.append(rarer[number % 8] if number % 8 < len(rarer) else {"user": user, "k": 10})
    return queries


def library_answer(model: geoie.Model, query: dict[str, Any]) -> dict[str, Any]:
    keywords = {"users" if key == "user" else key: value for key, value in query.items()}
    return {"items": model.recommend(**keywords).to_dicts()}


class Soak:
    def __init__(self, url: str, queries: list[dict], answers: list[list[dict]]) -> None:
        self.url, self.queries, self.answers = httpx.URL(url), queries, answers
        self.sent, self.finished = 0, False
        self.tally: Counter[str] = Counter()

    async def ask_on_one_connection(self) -> None:
        """Plain streams: an HTTP client would cost more than the service. A hang-up raises."""
        reader, writer = await asyncio.open_connection(self.url.host, self.url.port)
        start = "POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        while not self.finished:
            number, self.sent = self.sent % len(self.queries), self.sent + 1
            body = json.dumps(self.queries[number])
            writer.write(f"{start}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if (status := head.split()[1].decode()) != "200":
                self.tally[f"Status {status}"] += 1
            elif (answer := json.loads(reply)) in self.answers[number]:
                self.tally[f"Equal to model {self.answers[number].index(answer)}"] += 1
            else:
                self.tally["Equal to no model"] += 1
        writer.close()

    async def change_file(self, live: Path, files: list[bytes], requests: int) -> None:
        """Every other change writes over the file in place. Each must show before the next."""
        changes = [files[(swap + 1) % len(files)] for swap in range(SWAPS)]
        broken = files[0][: len(files[0]) // 2]
        changes.insert(SWAPS // 2, broken)
        async with httpx.AsyncClient(base_url=self.url, trust_env=False, timeout=60) as client:
            for number, content in enumerate(changes, 1):
                await self.reach(requests * number // (len(changes) + 1))
                written = live if number % 2 == 0 else live.with_suffix(".next")
                written.write_bytes(content)
                written.replace(live)
                version = sha256(content).hexdigest()[:12]
                wanted = ("refused", True) if content is broken else ("version", version)
                async with asyncio.timeout(120):
                    while wanted not in (await client.get("/health")).json().items():
                        await asyncio.sleep(0.05)
        await self.reach(requests)
        self.finished = True

    async def reach(self, requests: int) -> None:
        while self.sent < requests:
            await asyncio.sleep(0.01)

    async def run(self, live: Path, files: list[bytes], requests: int) -> None:
        asking = [self.ask_on_one_connection() for _ in range(CONNECTIONS)]
        await asyncio.gather(self.change_file(live, files, requests), *asking)


@app.command()
def soak(
    visits: str,
    model: str = "geoie",
    requests: int = 100_000,
    workers: int = 2,
    queries: int = 1000,
) -> None:
    """At least this many requests, with ten swaps and a broken file. Fails on any wrong answer."""
    data = geoie.read(visits)
    asked = mixed_queries(data, queries)
    with tempfile.TemporaryDirectory() as folder:
        live, files, answers = Path(folder) / "live.geoie", [], []
        for seed in range(2):
            fitted = geoie.create(model, seed=seed).fit(data)
            fitted.save(live)
            files.append(live.read_bytes())
            answers.append([library_answer(fitted, query) for query in asked])
        live.write_bytes(files[0])
        with service(live, workers) as url:
            run = Soak(url, asked, [list(each) for each in zip(*answers, strict=True)])
            asyncio.run(run.run(live, files, requests))
    print(f"{run.sent:,} requests to `{model}` over {CONNECTIONS} connections, {workers} workers,")
    print(f"{SWAPS} swaps and a broken file.\n\n| Answer | Requests |\n|---|--:|")
    for outcome, count in sorted(run.tally.items()):
        print(f"| {outcome} | {count:,} |")
    if set(run.tally) != {"Equal to model 0", "Equal to model 1"}:
        sys.exit(1)


if __name__ == "__main__":
    app()
