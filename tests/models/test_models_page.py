import re
from pathlib import Path

import pytest

import geoie

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^## `(.+?)`\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("name", SECTIONS)
def test_the_page_has_every_setting_with_its_default(name):
    stated = dict(re.findall(r"^\| `(\w+)` \| (\S+) \|", SECTIONS[name], re.MULTILINE))
    defaults = geoie.create(name).settings
    assert stated.keys() == defaults.model_dump().keys() - geoie.Settings.model_fields.keys()
    assert geoie.create(name, **stated).settings == defaults
