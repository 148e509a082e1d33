"""Check every answer of the service, under load, while its model file changes.

python benchmarks/soak.py VISITS
"""

import asyncio
import json
import re
import sys
import tempfile
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import typer
from timing.common import service

import geoie

CONNECTIONS = 32
SWAPS = 10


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
    typer.run(soak)
