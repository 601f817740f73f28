"""The HTML report, in headless Chromium."""

import json
import re

import pytest
from browsing import Page
from harness import ROOT, wait_until
from made_dumps import (
    HOSTILE,
    SAMPLE,
    hostile_dump,
    inspected_dump,
    made_dump,
    resident_dump,
    save,
    site,
)
from selenium import webdriver
from selenium.webdriver.common.keys import Keys


@pytest.fixture
def page(browser, desk):
    yield Page(browser, desk)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_verdicts_and_charts(page):
    page.open("report", SAMPLE)
    assert "39.0 KiB log_request" in page.text("#lost")
    assert "cache_page" in page.text("#growing") and "held by the global" in page.text("#growing")
    assert "load_tables" in page.text("#steady")
    assert page.text("#timeline text.peak") == "peak 8.2 MiB"
    assert len(page.all("#timeline path.line")) == 3 and page.all("#sizes rect")

    page.tab_to("Memory over time")
    page.press(Keys.HOME)
    assert "heap 0 B" in page.text("#timeline .readout")
    page.tab_to("Blocks by size")
    page.press(Keys.END)
    assert "up to 512 KiB 1 allocated, 1 live (293.0 KiB)" in page.text("#sizes .readout")


def test_the_flame_graph_by_keyboard(page):
    heap = json.loads(SAMPLE.read_text())["processes"][0]["heap"]
    page.open("report", SAMPLE)
    for label, weight in [
        ("At peak", heap["peak_bytes"]),
        ("Lost", heap["scan"]["lost"]["bytes"]),
        ("Allocated", heap["allocated_bytes"]),
        ("Count", heap["allocations"]),
    ]:
        page.tab_to(label)
        page.press(Keys.ENTER)
        assert page.weight == weight

    page.open("report", SAMPLE)
    assert page.weight == heap["live_bytes"]
    page.press("/", "LOG_req")
    assert page.text(".matches") == "matches hold 39.1 KiB (<1%)"
    page.tab_to("Flame graph")
    page.press(*[Keys.DOWN] * 6)
    assert page.text("#flame .readout code") == "cache_page"
    page.press(Keys.RIGHT, Keys.ENTER)
    assert page.text("#flame .readout code") == "load_tables"
    assert page.all("#flame .heading > button")[0].is_enabled()
    page.press(Keys.ESCAPE)
    assert page.weight == heap["live_bytes"]


def test_a_click_zooms(page):
    page.open("report", SAMPLE)
    (canvas,) = page.all("canvas")

    def click(row):
        top = row * 20 + 10 - canvas.size["height"] // 2
        webdriver.ActionChains(page.browser).move_to_element_with_offset(
            canvas, 0, top
        ).click().perform()

    click(6)
    assert page.text("#flame .readout code") == "cache_page"
    assert page.all("#flame .heading > button")[0].is_enabled()


def test_the_table_sorts_filters_and_opens(page):
    page.open("report", SAMPLE)
    assert page.all("#sites .name")[0].text == "cache_page"
    page.all("#sites th button")[3].send_keys(Keys.ENTER)
    assert page.all("#sites .name")[0].text == "log_request"
    page.tab_to("▸")
    page.press(Keys.ENTER)
    assert page.text(".stack .name").startswith("operator new log_request serve main")
    assert page.text(".stack .blamed .name") == "log_request"
    page.all("#growing li button")[0].click()
    assert page.text("#sites .opener .name") == "cache_page" and page.all(".stack")


def test_light_and_dark(page):
    def background():
        return page.all("body")[0].value_of_css_property("background-color")

    shades = []
    for scheme in ("light", "dark"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        page.open("report", SAMPLE)
        shades.append(background())
    page.tab_to("Light / dark")
    page.press(Keys.ENTER)
    assert shades[0] == background() != shades[1]


def test_findings_and_what_is_unknown(page):
    page.open("report", ROOT / "tests/samples/dump-v1.json", "--sort", "lost")
    wait_until(lambda: page.all("#findings h3"))
    assert "double free of a block of 48 B" in page.text("#findings summary")
    assert page.text("#findings h3") == "allocated at first freed at freed again at"
    assert "unknown (not scanned)" in page.text("#lost")
    assert page.text("#flame .readout") == "Unknown: there was no scan."


def test_hostile_names_stay_text(page):
    page.open("report", save(page.desk, "dump.json", hostile_dump()), "--unfold")
    assert HOSTILE[0] in page.text("h1") and HOSTILE[0] in page.text("#sites .name")
    assert "\\x1b[2J" in page.text("#sites .name") and not page.all("img")
    page.open("diff", save(page.desk, "empty.json", made_dump([])), "dump.json", "--unfold")
    assert HOSTILE[1] in page.text("#sites .name") and not page.all("img")


def test_several_processes_and_none(page):
    document = made_dump([site(["a"], 100)])
    document["processes"] += made_dump([site(["a"], 20)], comm="child")["processes"]
    page.open("report", save(page.desk, "dump.json", document))
    assert page.weight == 120
    page.tab_to("Process")
    page.press(Keys.END)
    wait_until(lambda: page.text("#flame .readout").startswith("20 B"))
    page.open("report", save(page.desk, "dump.json", dict(document, processes=[])))
    assert "unknown" in page.text("#steady")


def test_the_differential_flame_graph(page):
    before = made_dump(
        [site(["grows", "main"], 100), site(["goes", "main"], 50), site(["stays"], 999)]
    )
    after = made_dump([site(["grows", "main"], 400), site(["stays"], 999)], build_id="bb")
    page.open("diff", save(page.desk, "old.json", before), save(page.desk, "new.json", after))
    assert page.text(".figure") == "+250 B +300 B −50 B"
    assert page.text("#sites .name") == "grows goes"
    page.tab_to("Flame graph")
    page.press(*[Keys.DOWN] * 3)
    assert page.text("#flame .readout").endswith("grows 100 B → 400 B (+300 B)")


def test_estimates_come_with_their_range(page):
    page.open("report", ROOT / "tests/samples/dump-v1-sampled.json")
    assert "heap figures are estimates" in page.text(".warning")
    assert "unknown (sampled)" in page.text("#lost")
    assert re.search(r"~\S+ MiB leak_slowly.* \S+ .iB to \S+ MiB", page.text("#undecided"))
    assert page.text("#sites th").endswith("Live, at least At most")


def test_pools_scopes_frames_and_adaptations(page):
    page.open(
        "report",
        ROOT / "tests/samples/dump-v1-annotated.json",
        "--storage",
        "pools",
        "--sort",
        "peak",
    )
    assert page.weight == (2 << 20) + 96000
    assert "tensors" in page.text("#pools") and "93.8 KiB" in page.text("#pools")
    assert "model" in page.text("#scopes") and "2.0 MiB" in page.text("#scopes")
    assert "to_float32: layers[0].weight -> compact.weight" in page.text("#adaptations")
    assert "frame 90, with 2,001 allocations" in page.text(".frames")
    assert "Allocs/frame" in page.text("#sites") and "36.6" in page.text("#sites")
    assert "use after close" in page.text("#findings") and "layers[3].weight" in page.text(
        "#findings"
    )


def test_resident_memory_and_sites_beyond_the_heap(page):
    page.open("report", save(page.desk, "dump.json", resident_dump()))
    assert page.text("#growing .figure") == "16.0 MiB + 40.0 MiB at no site"
    assert "~16.0 MiB first touched by fill_table" in page.text("#growing li")
    assert "climbed by 40.0 MiB that no site explains" in page.text("#beyond")
    assert "nothing points to 1.0 GiB of mappings" in page.text("#beyond")
    assert "heap in use glibc, 1 arena 100.0 MiB 40.0 MiB −60.0 MiB" in page.text("#resident")
    assert "malloc_trim(0) would release up to 50.0 MiB" in page.text("#resident .advice")
    assert page.weight == 30 << 20

    assert page.text("#sites .name") == "refill_cache map_frame fill_table reserve"
    assert page.text("#sites .tag.growing") == "growing"
    for opener in page.all("#sites .opener"):
        opener.click()
    evidence = page.text("#sites .evidence")
    assert evidence.count("its blocks replace older ones") == 1
    assert "only 4.0 KiB of it is resident nothing points to 1.0 GiB in 1 mapping" in evidence

    assert "look like the blocks of refill_cache" in page.text("#older")
    assert "10.0 MiB 2,560 not scanned" in page.text("#older")
    assert all(HOSTILE[0] in page.text(part) for part in ("#resident", "#older", "#parts"))
    assert not page.all("img")


def test_an_inspection_has_only_what_a_look_can_tell(page):
    page.open("report", save(page.desk, "dump.json", inspected_dump()))
    assert page.text("h2") == "Resident memory Heap blocks Largest mappings and files in memory"
    assert "no call was traced" in page.text(".coverage")
    assert "heap free unknown" in page.text("#resident") and "Start" not in page.text("#resident")
