"""Print docs/api.md from the docstrings: python docs/make_api.py > docs/api.md"""

import inspect
import re
import textwrap

import geoie
import geoie.service
from geoie.evaluation import Evaluation, NextEvaluation
from geoie.models.geoie import InfluenceModel

MODEL_METHODS = (
    "fit",
    "recommend",
    "stream",
    "explain",
    "why",
    "similar",
    "audience",
    "update",
    "save",
)
FUNCTIONS = (
    "read",
    "read_pois",
    "synthetic_city",
    "create",
    "load",
    "evaluate",
    "tune",
    "fit_on_cluster",
)
PUBLIC = {
    **{f"geoie.{name}": getattr(geoie, name) for name in FUNCTIONS},
    "geoie.service.serve": geoie.service.serve,
    "geoie.Model": geoie.Model,
    **{f"model.{name}": getattr(geoie.Model, name) for name in MODEL_METHODS},
    **{
        f"model.{name}": getattr(InfluenceModel, name) for name in ("influence", "flows", "vectors")
    },
    **{f"geoie.{name}": getattr(geoie, name) for name in ("GeoIE", "Ranker", "Query", "Visits")},
    "geoie.evaluation.Evaluation": Evaluation,
    "geoie.evaluation.NextEvaluation": NextEvaluation,
}
INTRODUCTION = """# API reference

`docs/make_api.py` generates this page from the docstrings. In the examples, `model` and `ranker`
are the default model fitted to `geoie.synthetic_city()`, and `visits`, `visits.csv` and `pois.csv`
hold that city.
Bad input raises `geoie.GeoIEError`, or its subclass `geoie.UnknownIdError` for an unknown id.
"""


def signature(value):
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"<class '(\w+)'>", r"\1", str(inspect.Signature(bare)))


def markdown(docstring):
    """Convert the sections of a Google-style docstring."""
    for paragraph in re.split(r"\n\n(?=\S)", docstring):
        title, _, body = paragraph.partition(":\n")
        body = textwrap.dedent(body)
        if title in ("Args", "Attributes"):
            yield re.sub(r"^(\S[^:]*):", r"- `\1`:", body, flags=re.MULTILINE)
        elif title == "Example":
            yield f"```python\n{body}\n```"
        else:
            yield f"**{title}:** {body}" if title in ("Returns", "Raises") else paragraph


def page():
    parts = [INTRODUCTION.rstrip()]
    for name, value in PUBLIC.items():
        parts.append(f"## `{name}`")
        if inspect.isfunction(value):
            call = textwrap.fill(name + signature(value), 96, subsequent_indent="    ")
            parts.append(f"```text\n{call}\n```")
        parts += markdown(inspect.getdoc(value))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
