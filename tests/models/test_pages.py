import re
from pathlib import Path

import pytest

from kgalign import models
from kgalign.config import make_config


def page(name):
    return (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", models.MODELS)
def test_the_table_of_settings_is_complete_and_current(name):
    table = page(name).partition("## Settings")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) \|", table, re.M)
    default, paper = models.MODELS[name].config(), make_config(f"{name}-paper").section(name)
    assert {key: values for key, *values in rows} == {
        key: [str(getattr(config, key)).lower() for config in (default, paper)]
        for key in vars(default)
    }


def test_the_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("ibmea"), re.S)[1], names)
    assert names["left"].shape == names["right"].shape == (200, 392)
