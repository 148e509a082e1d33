"""Write a study as one self-contained HTML page, with its figures and results beside it."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from os import PathLike
from pathlib import Path

import polars as pl

from geoie.errors import GeoIEError, require_extra
from geoie.evaluation import formats
from geoie.evaluation.metrics import MAIN_METRIC
from geoie.runtime.files import check_kind, check_writable, first_bytes
from geoie.study import plan, report_text
from geoie.study.claims import CRITERIA, verdicts
from geoie.study.experiment import Study
from geoie.study.tuning import describe_changes

_PHONE = "(max-width: 40rem)"
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>The GeoIE study</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff; overflow-wrap: break-word; }
h1 { margin: 0; line-height: 1.2; }
h2 { margin-top: 2.5rem; }
p { max-width: 46rem; }
.lead { font-size: 1.15rem; }
.kicker { margin-bottom: .25rem; }
.note, .kicker, figcaption { color: #555; font-size: 14px; }
div, pre { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0;
         border-bottom: 1px solid #ddd; }
.numbers td, .numbers th, .prose td:is(:nth-child(2), :nth-child(3)) { white-space: nowrap; }
.numbers td:first-child, .numbers th:first-child { position: sticky; left: 0; background: #fff; }
figure { margin: 2rem 0; }
img { width: 100%; }
dt { font-weight: 600; }
dd { margin: 0 0 .6rem; }
@media PHONE {
  body { margin-top: 1rem; }
  th, td { padding-right: .6rem; }
  .ranking td:nth-child(2) { white-space: nowrap; }
  .prose tr:first-child { display: none; }
  .prose :is(tbody, tr, td), table.prose { display: block; }
  .prose tr { padding: .5rem 0; border-bottom: 1px solid #ddd; }
  .prose td { border: 0; padding: 0; }
  .prose td:first-child { font-weight: 600; }
  .prose td + td::before { content: attr(data-label) ": "; color: #555; }
}
</style>
<p class="kicker">The GeoIE study</p>
""".replace("PHONE", _PHONE)


def check_report(path: str | PathLike[str]) -> Path:
    """Check that a report can be written, so that a long study does not fail at its end."""
    require_extra("study", "matplotlib")
    if Path(path).suffix.lower() != ".html":
        raise GeoIEError(f"Cannot write the report {path}: end its name in .html.")
    title = b"<title>The GeoIE study</title>"
    check_kind(Path(path), lambda file: title in first_bytes(file), "a report of geoie reproduce")
    return check_writable(path)


def write_report(study: Study, path: str | PathLike[str], source: str | None = None) -> Path:
    """Write the page, and return the folder beside it with the SVG figures and results.json.

    `source` is the name by which the page calls the visits, such as their file's.
    """
    page = check_report(path)
    folder = page.with_name(f"{page.stem}-files")
    folder.mkdir(exist_ok=True)
    parts = [_HEAD, *_result(study, source), *_claims(study), *_variants(study)]
    parts += [*_figures(study, folder), *_method(study), "</html>\n"]
    study.evaluation.save(folder / "results.json")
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


def _result(study: Study, source: str | None) -> Iterator[str]:
    headline, figures = report_text.result(study)
    yield f"<h1>{escape(headline)}</h1>"
    yield _paragraph(figures, "lead")
    yield _paragraph(report_text.data(study, source))
    models = [each for each in study.evaluation.table["model"] if not report_text.is_variant(each)]
    yield _table(_compared(study, "model", models, models[0]), "ranking")
    yield _paragraph(
        f"{report_text.INTRODUCTION} nDCG@10 scores a list of ten places from 0 to 1, and higher "
        "is better. The glossary at the end explains the models and the abbreviations.",
        "note",
    )


def _claims(study: Study) -> Iterator[str]:
    yield "<h2>The paper's claims</h2>"
    yield _table(verdicts(study), "prose")
    yield _paragraph(f"{CRITERIA} {report_text.correction(study)}", "note")


def _variants(study: Study) -> Iterator[str]:
    for base in study.fitted(plan.GEOIE_MODELS):
        prefix = plan.label(base, "")
        if labels := [each for each in study.evaluation.table["model"] if each.startswith(prefix)]:
            table = _compared(study, "variant", [base, *labels], base)
            yield f"<h2>Variants of {escape(base)}</h2>"
            yield _paragraph("Each changes the decay or one part of the model.", "note")
            yield _table(table.with_columns(pl.col("variant").str.strip_prefix(prefix)), "ranking")


def _compared(study: Study, kind: str, labels: list[str], reference: str) -> pl.DataFrame:
    """Tabulate each label's main metric, and how it differs from that of `reference`."""
    scores = study.evaluation.table.rows_by_key("model", named=True, unique=True)
    significant = study.tests.filter("significant").select("model", "against").rows()
    rows, usual = [], scores[reference][MAIN_METRIC]
    for label in labels:
        score, margin = scores[label][MAIN_METRIC], scores[label][f"{MAIN_METRIC}_margin"]
        differs = (label, reference) in significant or (reference, label) in significant
        change = f"{score / usual - 1:+.1%}" if usual else f"{score:+.4f}"
        change += ", significant" if differs else ", within noise"
        rows.append((label, formats.with_margin(score, margin), change * (label != reference)))
    return pl.DataFrame(rows, [kind, "nDCG@10", f"against {reference}"], orient="row")


def _figures(study: Study, folder: Path) -> Iterator[str]:
    from geoie.study.figures import render_figures

    def address(image: bytes) -> str:
        return "data:image/svg+xml;base64," + b64encode(image).decode()

    yield "<h2>Figures</h2>"
    for wide, narrow in zip(render_figures(study), render_figures(study, narrow=True), strict=True):
        formats.write_text(folder / f"{wide.name}.svg", wide.image.decode())
        yield (
            f'<figure><picture><source media="{_PHONE}" srcset="{address(narrow.image)}">'
            f'<img alt="{wide.name}" src="{address(wide.image)}"></picture>'
            f"<figcaption>{escape(wide.caption)}</figcaption></figure>"
        )


def _method(study: Study) -> Iterator[str]:
    evaluation = study.evaluation
    summary = evaluation.summary()
    is_variant = pl.Series(map(report_text.is_variant, summary["model"]))
    yield "<h2>All measures</h2>"
    yield _table(summary.filter(~is_variant), "numbers")
    if is_variant.any():
        variants = _table(summary.filter(is_variant).rename({"model": "variant"}), "numbers")
        yield f"<details><summary>The same for the variants</summary>{variants}</details>"
    yield "<h2>Method</h2>"
    yield _paragraph(evaluation.task.describe())
    yield _paragraph(report_text.budget(study))
    yield from (_paragraph(f"Left out: {name}, as {why}.") for name, why in study.skipped.items())
    if study.tunings:
        yield _paragraph("The validation nDCG@10 of the defaults and of the best trial:", "note")
        yield _table(tuning_table(study), "prose")
    manifest = escape(evaluation.manifest.model_dump_json(indent=1))
    yield f"<details><summary>Manifest</summary><pre>{manifest}</pre></details>"
    yield "<h2>Glossary</h2><dl>"
    for term, meaning in report_text.glossary(study).items():
        yield f"<dt>{escape(term)}</dt><dd>{escape(meaning)}</dd>"
    yield "</dl>"


def _paragraph(text: str, style: str = "plain") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _table(table: pl.DataFrame, style: str) -> str:
    """On a phone, a "ranking" fits, "numbers" scroll sideways, and "prose" becomes a list."""
    header, *rows = [[escape(cell) for cell in row] for row in formats.cells(table)]
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += [
        "".join(
            f'<td data-label="{name}">{cell}</td>' for name, cell in zip(header, row, strict=True)
        )
        for row in rows
    ]
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return f'<div><table class="{style}">\n{body}</table></div>'
