import re

import pytest
from browsing import Page, chromium
from command_line import FEW_EPOCHS, FEW_ROUNDS, align_hostile

import kgalign


@pytest.fixture(scope="session")
def task():
    return kgalign.synthetic_pair(220, unmatched=0.1, seed_ratio=0.6)


@pytest.fixture(scope="session")
def run(task):
    return kgalign.align(task, settings=FEW_EPOCHS | FEW_ROUNDS, device="cpu")


@pytest.fixture(scope="session")
def hostile_run():
    return align_hostile()


@pytest.fixture(scope="session")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser):
    yield (page := Page(browser))
    shown = page.run("return document.body.innerText")
    browser.get("about:blank")
    # A script error, or anything that the page's policy had to block, would be logged.
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []
    assert re.findall(r"\[object \w+\]|\bundefined\b|\bNaN\b", shown) == []


@pytest.fixture
def phone(browser):
    screen = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    yield
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
