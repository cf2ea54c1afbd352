import re

import pytest

from kgalign import InputError
from kgalign.config import SECTIONS, Config, make_config, shipped_configs


def test_options_and_settings_override_the_file(tmp_path):
    path = tmp_path / "settings.toml"
    text = 'seed = 1\nmodel = "otea"\nwithout = ["names"]\n[csls]\nk = 7\ncandidates = 4\n'
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    config = make_config(path, {"csls.k": "9"}, seed=2, model=None)
    assert (config.seed, config.model, config.without) == (2, "otea", ("names",))
    assert (config.section("csls").k, config.section("csls").candidates) == (9, 4)


def test_a_config_keeps_its_settings_when_more_are_added():
    config = make_config(make_config(None, {"csls": {"k": 7}}, seed=3), {"csls.candidates": 2})
    assert (config.seed, config.section("csls").k, config.section("csls").candidates) == (3, 7, 2)


def test_text_is_read_as_the_type_of_its_key():
    typed = {
        "without": "names, images",
        "ibmea.learning_rate": "1e-2",
        "ibmea.self_training": "False",
        "evidence.text_model": "007",
    }
    config = make_config(None, typed)
    assert config.without == ("names", "images")
    assert config.section("ibmea").learning_rate == 0.01
    assert config.section("ibmea").self_training is False
    assert config.section("evidence").text_model == "007"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ibmea.epoch": 3}, "Did you mean ibmea.epochs?"),
        ({"epochs": 3}, "ibmea.epochs or otea.epochs"),
        ({"sections": "x"}, "Unknown setting 'sections'"),
        ({"nothing": {}}, "Unknown setting 'nothing'"),
        ({"ibmea.epochs": "many"}, "ibmea.epochs must be a whole number, not 'many'"),
        ({"ibmea.epochs": 2.5}, "must be a whole number"),
        ({"ibmea.epochs": True}, "must be a whole number"),
        ({"ibmea.learning_rate": "nan"}, "must be a number"),
        ({"ibmea.self_training": "maybe"}, "must be true or false"),
        ({"csls.k": 0}, "In the csls settings: k must be at least 1"),
        ({"device": "tpu"}, "one of auto, cpu, cuda"),
        ({"model": "transe"}, "Unknown model 'transe'"),
        ({"without": "name"}, "Unknown signal 'name'"),
        ({"min_confidence": 90}, "between 0 and 1"),
        ({"seed": -1}, "seed must be between"),
        ({"model": "none", "matcher": "csls"}, "needs a model"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_config(None, settings)


def test_two_values_for_one_setting_are_refused():
    with pytest.raises(InputError, match="seed is given twice"):
        make_config(None, {"seed": "1"}, seed=2)


@pytest.mark.parametrize(
    ("text", "message"), [("seed = 1\nmodel = otea", "line 2"), ("[csls]\nkay = 1", "'csls.kay'")]
)
def test_an_error_in_a_file_names_the_file(tmp_path, text, message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"bad.toml: .*{message}"):
        make_config(path)


def test_shipped_configurations_are_found_by_name():
    assert make_config("otea-paper").model == "otea"
    assert all(make_config(name).sections for name in shipped_configs())
    with pytest.raises(InputError, match="ibmea-paper"):
        make_config("ibmea-papre")


def test_the_recorded_settings_give_the_same_run():
    config = make_config(None, {"ibmea.epochs": 3}, without=["names"])
    assert make_config(None, config.to_dict()).to_dict() == config.to_dict()
    assert config.to_dict().keys() & SECTIONS.keys() == {Config.model, Config.matcher}
