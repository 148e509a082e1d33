import tomllib
from pathlib import Path

import geoie


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert geoie.__version__ == project["version"]
    assert cli("--version").stdout == f"geoie {project['version']}\n"


def test_help_lists_the_option_under_the_summary(cli):
    text = cli("--help").stdout
    assert text.index("Recommends places") < text.index("--version")
