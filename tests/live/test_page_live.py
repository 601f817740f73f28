"""The page that a run or the daemon serves."""

import signal
import time

import pytest
from browsing import Page
from firefox import Firefox
from harness import fixture, wait_until
from selenium.webdriver.common.keys import Keys
from serving import free_port, serve, start_daemon


@pytest.fixture
def page(browser, lab):
    """A request may fail here, once the server is gone."""
    yield Page(browser, lab)
    browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def watch(page, *flags):
    server = serve(page.desk, *flags, "--", *fixture("callers", "serves"))
    page.visit(server.url("/"))
    wait_until(lambda: page.all("#growing li button"))
    assert page.text("#status") == "Live"
    return server


def wait_for_update(page):
    before = page.text(".coverage")
    wait_until(lambda: page.text(".coverage") != before)


def check_the_main_path(page):
    """From the growing line to its stack, through updates, a reload and Back, to the run's end."""
    server = watch(page)
    page.click("#growing li button")
    page.all("canvas")[0].send_keys(Keys.DOWN * 2 + Keys.ENTER)
    page.type("#sites input", "make_t")

    def view():
        top = page.each("#sites input", "e.getBoundingClientRect().top")[0]
        focus = page.evaluate("[document.activeElement.value, document.activeElement.selectionEnd]")
        return page.stack, page.text("#flame .readout code, [aria-sort]"), focus, top

    before, figures = view(), page.cells("#sites")
    assert page.stack[1] == "note_visit" and page.is_zoomed and before[2] == ["make_t", 6]
    wait_until(lambda: page.cells("#sites") != figures)
    assert view() == (*before[:3], pytest.approx(before[3], abs=2))
    assert page.text("#status") == "Live"

    page.browser.refresh()
    assert page.stack[1] == "note_visit" and page.is_zoomed
    page.browser.back()
    wait_until(lambda: not page.is_zoomed)

    wait_for_update(page)
    assert server.tracer.finish(stdin=b"\n").returncode == 3
    wait_until(lambda: page.text("#status").startswith("The run has ended"))
    assert page.text("#status").endswith(f"status 3. The dump is in {page.desk.folder}/dump.json")
    assert page.text("#lost .figure") == "5.0 MiB" and "running" not in page.text("main")
    assert page.stack[1] == "note_visit"


def test_the_main_path(page):
    check_the_main_path(page)


def test_the_main_path_in_firefox(lab):
    check_the_main_path(Page(Firefox(lab), lab))


def test_pausing_is_explicit_and_visible_and_keeps_the_view(page):
    watch(page)
    page.click("#growing li button")
    page.click(".whole-stack button", "Copy")
    selection = page.evaluate("getSelection().toString()")
    wait_for_update(page)
    assert page.evaluate("getSelection().toString()") == selection != ""

    assert page.evaluate("scrollY") > 0 and page.is_in_sight("#live")
    page.click("#pause")
    before = page.text(".coverage")
    time.sleep(1.5)
    assert page.text("#status").startswith("Paused.") and page.text(".coverage") == before
    page.press(Keys.ENTER)
    wait_for_update(page)
    assert page.stack[1] == "note_visit" and page.evaluate("document.activeElement.id") == "pause"
    assert len(page.bands) >= 3 and "heap in use" in page.text("#resident .readout")


def test_an_interrupted_command_gets_its_status_even_while_the_page_is_paused(page):
    server = watch(page)
    page.click("#pause")
    server.tracer.send_signal(signal.SIGTERM)
    wait_until(lambda: "killed by SIGTERM" in page.text("#status"))
    page.click("#pause")
    assert page.text("header > .faint").endswith("killed by SIGTERM")


def test_many_tabs_stay_live_and_all_get_the_end(page):
    server, browser = watch(page), page.browser
    first = browser.current_window_handle
    try:
        for _ in range(7):
            browser.switch_to.new_window("tab")
            browser.get(server.url("/"))
        wait_for_update(page)
        server.tracer.finish(stdin=b"\n")
        for tab in browser.window_handles:
            browser.switch_to.window(tab)
            wait_until(lambda: page.text("#lost .figure") == "5.0 MiB")
    finally:
        for tab in set(browser.window_handles) - {first}:
            browser.switch_to.window(tab)
            browser.close()
        browser.switch_to.window(first)


def test_a_tracer_that_is_stopped_or_killed_is_not_called_live(page):
    tracer = watch(page).tracer
    tracer.stop()
    wait_until(lambda: page.text("#status").startswith("memtrace has not answered"))
    tracer.signal_group(signal.SIGKILL)
    wait_until(lambda: page.text("#status").startswith("Not connected; trying again. The figures"))
    assert page.text("header > .faint").endswith("running when last seen")


def test_the_page_of_the_daemon_through_restarts(host, page):
    port = free_port()
    daemon, server = start_daemon(host, port)
    page.visit(server.url("/"))
    page.evaluate("window.loadedOnce = true")
    assert page.text("#status") == "Live" and "nothing is being traced" in page.text(".coverage")
    leaker = host.start_ready(fixture("callers", "serves"))
    wait_until(lambda: page.all("#growing li button"))
    page.click("#growing li button")
    wait_for_update(page)
    assert page.stack[1] == "note_visit"

    daemon.finish(signal.SIGTERM)
    wait_until(lambda: f"dumps are in {host.folder}/dumps" in page.text("#status"))
    leaker.finish(signal.SIGKILL)
    daemon, _ = start_daemon(host, port)
    wait_until(lambda: page.text("#status") == "Live" and "make_text" not in page.text("#sites"))

    daemon.finish(signal.SIGKILL)
    (host.folder / "dumps/token").unlink()
    start_daemon(host, port)
    wait_until(lambda: "restarted with a new token" in page.text("#status"))
    assert page.evaluate("window.loadedOnce")
