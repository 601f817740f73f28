"""Headless Chromium, and a report in it."""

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
        self.browser.get((self.desk.folder / "page.html").as_uri())
        wait_until(lambda: self.text("#flame .readout") or self.all("#resident:first-child"))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return " ".join(" ".join(each.text for each in self.all(selector)).split())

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
