"""Write a study as one self-contained HTML page, with its figures and results beside it."""

from base64 import b64encode
from html import escape
from os import PathLike
from pathlib import Path

import polars as pl

from geoie.errors import GeoIEError, require_extra
from geoie.evaluation import formats
from geoie.evaluation.metrics import MAIN_METRIC
from geoie.runtime.files import check_kind, check_writable, first_bytes
from geoie.study.claims import CRITERIA, verdicts
from geoie.study.experiment import Study
from geoie.study.tuning import describe_changes

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>The GeoIE study</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff; }
div, pre { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25rem .9rem .25rem 0; border-bottom: 1px solid #ddd; }
td:not(:last-child) { white-space: nowrap; }
figure { margin: 2rem 0; }
figcaption { color: #555; }
img { width: 100%; }
</style>
<h1>The GeoIE study</h1>
<p>The experiments of Wang, Shen, Ouyang and Cheng, “Exploiting POI-Specific Geographical Influence
for Point-of-Interest Recommendation” (IJCAI 2018), repeated on other visits.
<code>geoie-paper</code> is trained as the paper says; <code>geoie</code> is the same model with
this library's training.</p>
"""


def check_report(path: str | PathLike[str]) -> Path:
    """Check that a report can be written, so that a long study does not fail at its end."""
    require_extra("study", "matplotlib")
    if Path(path).suffix.lower() != ".html":
        raise GeoIEError(f"Cannot write the report {path}: end its name in .html.")
    title = b"<title>The GeoIE study</title>"
    check_kind(Path(path), lambda file: title in first_bytes(file), "a report of geoie reproduce")
    return check_writable(path)


def write_report(study: Study, path: str | PathLike[str]) -> Path:
    """Write the page, and return the folder beside it with the SVG figures and results.json."""
    page = check_report(path)
    from geoie.study.figures import render_figures

    folder = page.with_name(f"{page.stem}-files")
    folder.mkdir(exist_ok=True)
    evaluation = study.evaluation
    parts = [_HEAD, _paragraph(evaluation.task.describe()), _paragraph(_budget(study))]
    parts += [_paragraph(f"Left out: {name}, as {why}.") for name, why in study.skipped.items()]
    parts += ["<h2>The paper's claims</h2>", _table(verdicts(study)), _paragraph(CRITERIA)]
    parts.append("<h2>Figures</h2>")
    for name, caption, image in render_figures(study):
        formats.write_text(folder / f"{name}.svg", image.decode())
        source = "data:image/svg+xml;base64," + b64encode(image).decode()
        parts.append(
            f'<figure><img alt="{name}" src="{source}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )
    parts += ["<h2>All models</h2>", _table(evaluation.summary())]
    if study.tunings:
        parts += ["<h2>Tuning</h2>", _table(tuning_table(study))]
    manifest = escape(evaluation.manifest.model_dump_json(indent=1))
    parts.append(f"<details><summary>Manifest</summary><pre>{manifest}</pre></details></html>\n")
    evaluation.save(folder / "results.json")
    formats.write_text(page, "\n".join(parts))
    return folder


def tuning_table(study: Study) -> pl.DataFrame:
    rows = [
        (
            name,
            len(tuning.trials),
            tuning.trials[0].score,
            tuning.best.score,
            describe_changes(tuning.best.changes),
        )
        for name, tuning in study.tunings.items()
    ]
    return pl.DataFrame(rows, ["model", "trials", "defaults", "best", "settings"], orient="row")


def _budget(study: Study) -> str:
    seeds = f"Seeds: {', '.join(map(str, study.evaluation.manifest.seeds))}."
    if study.trials == 1:
        return f"Every model has its default settings. {seeds}"
    return (
        f"Every model had {study.trials} trials, the first being its defaults. The best by "
        f"{MAIN_METRIC} on validation visits was fitted again with those visits included. Decays "
        f"and ablations keep their model's other settings. {seeds}"
    )


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: pl.DataFrame) -> str:
    header, *rows = formats.cells(table)
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return "<div><table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table></div>"
