"""A page in Chromium, as its reader meets it."""

import os
import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    "--headless",
    "--window-size=1280,2400",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 120  # seconds; only a test that fails waits so long


@contextmanager
def chromium():
    program, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and chromedriver):
        pytest.skip("needs chromium and chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def value(self, selector):
        return self.find(selector).get_property("value")

    def figures(self, selector):
        """Each figure's label, value and note."""
        parts = (self.texts(f"{selector} .figure > {part}") for part in ("h3", "b", "p"))
        return list(zip(*parts, strict=True))

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.browser, PATIENCE, 0.02).until(lambda _: condition())

    def click_all(self, selector):
        self.run("document.querySelectorAll(arguments[0]).forEach(e => e.click())", selector)

    def choose(self, selector, value):
        from selenium.webdriver.support.select import Select

        Select(self.find(selector)).select_by_value(value)

    def type(self, selector, text):
        from selenium.webdriver import Keys

        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.BACKSPACE)

    def paste(self, selector, text):
        """In one step, where typing would redraw the page at each key."""
        self.run("const e = document.querySelector(arguments[0]); e.focus(); e.select()", selector)
        self.browser.execute_cdp_cmd("Input.insertText", {"text": text})

    def press(self, *keys):
        """Characters, or the names of other keys such as "TAB", wherever the focus is."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.browser).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def tab_to(self, selector):
        for _ in range(80):
            if self.run("return document.activeElement.matches(arguments[0])", selector):
                return
            self.press("TAB")
        pytest.fail(f"The keyboard does not reach {selector}.")

    def point(self, selector, x, y, *, tap=False):
        """Move the mouse, or tap a finger, at this offset from the element's corner."""
        left, top = self.run(
            "const e = document.querySelector(arguments[0]); e.scrollIntoView({block: 'center'});"
            "const box = e.getBoundingClientRect(); return [box.left, box.top]",
            selector,
        )
        at, send = {"x": left + x, "y": top + y}, self.browser.execute_cdp_cmd
        if not tap:
            send("Input.dispatchMouseEvent", {"type": "mouseMoved"} | at)
            return
        send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [at]})
        send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def overflowing(self):
        """The elements whose text runs out of them, or off the screen."""
        return self.run(
            """const limit = document.documentElement.clientWidth;
            return [...document.querySelectorAll("td, th, .card, .figure, .facts div, button")]
              .filter(e => e.scrollWidth > e.clientWidth + 1
                || e.getBoundingClientRect().right > limit)
              .map(e => e.outerHTML.slice(0, 200))"""
        )
