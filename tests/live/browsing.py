"""Headless Chromium, and a report in a browser."""

import os
import shutil

from harness import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys

QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking \
disable-component-update disable-sync window-size=1300,1400"


def start_browser():
    options = webdriver.ChromeOptions()
    for flag in QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, browser, desk):
        self.browser = browser
        self.desk = desk

    def open(self, *arguments):
        self.desk.read(*arguments, "-o", "page.html")
        self.visit((self.desk.folder / "page.html").as_uri())

    def visit(self, url):
        """As by a link from elsewhere, also if only the fragment differs."""
        self.browser.get("about:blank")
        self.browser.get(url)
        wait_until(lambda: self.all(".body"))

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """Its value for each element `e`. That is one step, so no live update comes between."""
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{found}.map(e => {expression})", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return " ".join(" ".join(self.each(selector, "e.innerText ?? e.textContent")).split())

    def cells(self, table):
        """For each row, its figures by their labels."""
        cells = "[...e.querySelectorAll('[data-label]')].map(c => [c.dataset.label, c.innerText])"
        return [dict(row) for row in self.each(f"{table} tbody tr:not(.details)", cells)]

    def click(self, selector, text=""):
        """On the first element that has the text."""
        index = [text in each for each in self.each(selector, "e.innerText")].index(True)
        self.all(selector)[index].click()

    def type(self, selector, text):
        """In place of what the box has."""
        self.all(selector)[0].click()
        self.each(selector, "e.select()")
        self.all(selector)[0].send_keys(text)

    def is_in_sight(self, selector):
        box = "e.getBoundingClientRect()"
        return self.each(selector, f"{box}.top >= 0 && {box}.bottom <= innerHeight") == [True]

    def flame_colours(self):
        """Of the first box in each row."""
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        (pixels,) = self.each(
            "canvas", "[...e.getContext('2d').getImageData(2, 2, 1, e.height).data]"
        )
        return [pixels[at : at + 4] for at in range(0, len(pixels), 20 * 4)]

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, label):
        """Reaches a control by the keyboard alone."""
        for _ in range(80):
            self.press(Keys.TAB)
            if self.browser.switch_to.active_element.accessible_name.startswith(label):
                return
        raise AssertionError(f"Tab never reaches {label}")

    @property
    def weight(self):
        return int(self.all("#flame .readout")[0].get_attribute("data-weight"))

    @property
    def bands(self):
        return self.each("#resident polygon", "e.dataset.band")

    @property
    def stack(self):
        """The functions of the stack that is open."""
        return self.text("#sites .stack .name").split()

    @property
    def is_zoomed(self):
        return self.each("#flame .heading > button", "!e.disabled")[0]
