"""Finding one's way in the HTML report: what a click opens, links, searches and a narrow screen."""

import json
import re

import pytest
from harness import ROOT, fixture, wait_until
from made_dumps import MIB, SAMPLE, growing, made_dump, resident_dump, save, several_processes, site
from selenium.webdriver.common.keys import Keys


def test_lost_opens_the_stack_that_loses_and_every_other_can_be_reached(lab, page):
    lab.trace(fixture("callers", "crowd"))
    page.open("report", "dump.json")
    page.click("#lost li button", "from drop_reply")
    assert page.stack[:2] == ["make_text", "drop_reply"] and page.is_in_sight(".whole-stack")
    assert page.text(".whole-stack .heading").startswith("9.8 KiB lost")
    assert page.text(".entries button").startswith("9.8 KiB from drop_reply")
    lost, steady = page.each(".verdicts > div", "e.innerText")
    assert lost.startswith("Lost 9.8 KiB") and "held by" not in lost
    assert steady.startswith("Steady 1.1 MiB") and "held by the global settings" in steady

    page.click(".stack-list .choice button", "Live")
    assert page.stack[1] == "load_setting" and page.text(".stack-list h3") == "61 stacks"
    for _ in range(2):
        page.click(".stack-list .more")
    page.click(".entries button:nth-child(61)")
    assert page.stack[1] == "drop_reply"

    page.click("#steady li button")
    assert page.stack[1] == "load_setting"


def test_lost_opens_the_process_that_loses(lab, page):
    faulty = lab.trace(fixture("callers", "workers")).dump.processes[2]["pid"]
    page.open("report", "dump.json")
    page.click("#lost li button", f"(pid {faulty})")
    assert page.stack[1] == "drop_reply"
    assert page.text("header > .faint") == f"pid {faulty}, exit status 0"


def test_growing_opens_the_stack_that_grows_and_the_text_names_it(page):
    sites = [
        growing(site(["make:3", "load"], 10 * MIB), [0] + [10 * MIB] * 15),
        growing(site(["make:3", "visit"], 8 * MIB), [step * MIB // 2 for step in range(16)]),
    ]
    document = made_dump(sites, end_ns=16 * 10**9, history_interval_ns=10**9)
    page.open("report", save(page.desk, "dump.json", document))
    page.click("#growing li button")
    assert page.stack[1] == "visit" and page.weight == MIB // 2
    assert re.match(r"\+512.0 KiB/s from visit .* 0 B/s from load", page.text(".entries"))
    assert "fastest stack from visit" in page.desk.read("report", "dump.json").output


def test_a_diff_opens_the_stack_that_changed_and_covers_mappings(lab, page):
    for name, sizes in (("old.json", (10, 1)), ("new.json", (110, 100))):
        lab.trace(fixture("callers", "sized", *sizes), "-o", name)
    page.open("diff", "old.json", "new.json")
    assert page.text("#grew .figure") == "+99.0 MiB" and page.weight == 99 * MIB
    assert "+99.0 MiB Mapped: 1.0 MiB → 100.0 MiB" in page.text("#change")
    page.click("#sites .opener", "make_text")
    assert page.stack[1] == "note_visit"
    assert page.text(".stack-list").startswith("1 stack changed, and 60 did not +9.8 KiB from note")

    page.open("diff", "old.json", "new.json", "--storage", "mapped")
    assert "No other memory is compared" in page.text("#change")


def describe(page):
    parts = "h1, [aria-pressed=true], [aria-sort], #flame .readout, .matches, #sites tbody"
    return page.text(parts), page.each("input", "e.value"), page.evaluate("pageTheme()")


def test_the_view_survives_a_reload_and_works_as_a_link(page):
    page.open("report", SAMPLE)
    plain = describe(page)
    page.click("header button", "Light")
    page.click("#sizes .choice button", "Bytes")
    page.click("#flame .choice button", "Allocated")
    page.type("#flame input", "log & #1")
    page.all("canvas")[0].send_keys(*[Keys.DOWN] * 6, Keys.ENTER)
    page.click("#sites th button", "Count")
    page.type("#sites input", "serve")
    page.click("#sites .opener", "cache_page")
    page.click(".entries button:nth-child(2)")
    chosen, link = describe(page), page.browser.current_url
    assert chosen != plain and page.is_zoomed

    page.browser.refresh()
    assert describe(page) == chosen
    page.visit(link)
    assert describe(page) == chosen and page.is_in_sight(".whole-stack")


def test_back_undoes_a_jump(page):
    page.open("report", SAMPLE)
    page.type("#sites input", "cache")
    before = describe(page)
    page.click("#lost li button")
    jumped = describe(page)
    page.all("canvas")[0].send_keys(Keys.DOWN, Keys.ENTER)

    for expected in (jumped, before):
        page.browser.back()
        wait_until(lambda: describe(page) == expected)
    assert page.is_in_sight("#lost")


@pytest.mark.parametrize(
    "fragment",
    [
        "process=99&flame.weight=x&flame.zoom=zz&flame.storage=__proto__&flame.peak=1&theme=x",
        "sites.sort=-constructor&sites.rows=-1&sites.open.x=y&sizes.height=%&findings.rows=1e99",
    ],
)
def test_a_link_from_another_report_still_opens(page, fragment):
    page.open("report", SAMPLE)
    weight = page.weight
    page.visit(f"{page.browser.current_url}#{fragment}")
    assert page.weight == weight and "cache_page" in page.text("#sites")
    assert ("Process 99 is not in" in page.text(".warning")) == ("process" in fragment)


def test_a_stack_is_selected_and_copied_as_clean_text(page):
    page.open("report", SAMPLE)
    page.click("#lost li button")
    page.click(".whole-stack button", "Copy")
    lines = page.evaluate("getSelection().toString()").splitlines()
    assert re.fullmatch(r"operator new libstdc\+\+\.so\S+", lines[0])
    assert re.fullmatch(r"log_request \S+\.cc:\d+", lines[1])
    assert len(lines) == len(page.all(".stack > div"))

    page.type("#flame input", Keys.CONTROL + "v")
    assert page.each("#flame input", "e.value")[0].split() == " ".join(lines).split()


@pytest.mark.parametrize(
    "key, label", [("temporary", "Temporary"), ("growth", "Growth"), ("lost", "Lost")]
)
def test_sort_sets_the_first_view(page, key, label):
    document = json.loads(SAMPLE.read_text())
    document["processes"][0]["sites"][0]["temporary"] = 1
    page.open("report", save(page.desk, "dump.json", document), "--sort", key)
    assert page.text("#flame .heading [aria-pressed=true]") == label
    assert page.text("#sites [aria-sort=descending]") == label and page.weight > 0
    page.click("#sites .opener")
    assert re.search({"Growth": "/s$"}.get(label, f"{key}$"), page.text(".whole-stack b"))
    assert page.cells("#sites")[0][label] != "0"


def test_escape_zooms_out_wherever_the_focus_is(page):
    page.open("report", SAMPLE)
    page.all("canvas")[0].send_keys(Keys.DOWN, Keys.ENTER)
    page.click("#flame .choice button", "Count")
    assert page.is_zoomed
    page.press(Keys.ESCAPE)
    assert not page.is_zoomed


def test_search_and_filter_match_files_callers_and_pids(page):
    document = several_processes(
        server=[site(["make:3", "parse"], 300), site(["make:3", "reply"], 200)],
        helper=[site(["other"], 500)],
    )
    document["frames"][3]["file"] = "net/reply.c"
    page.open("report", save(page.desk, "dump.json", document))
    for query, names, matches in [
        ("  Parse ", "make", "matches hold 300 B (30%)"),
        ("net/reply.c", "make", "matches hold 200 B (20%)"),
        ("8", "other", "matches hold 500 B (50%)"),
        ("absent", "", "nothing matches"),
    ]:
        page.type("#flame input", query)
        page.type("#sites input", query)
        assert (page.text("#sites .opener .name"), page.text(".matches")) == (names, matches)
    assert page.text("#sites .absence") == "Nothing matches “absent”."

    page.type("#sites input", "reply")
    page.click("#sites .opener")
    assert page.stack[1] == "reply" and page.text(".stack-list h3") == "1 of 2 stacks match"


# The text that sticks out of the window or of whatever clips it, and the labels that overlap.
FLAWS = """
const flaws = [], range = document.createRange();
const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  range.selectNodeContents(walker.currentNode);
  const box = range.getBoundingClientRect(), parent = walker.currentNode.parentElement;
  for (let outer = parent; box.width && outer; outer = outer.parentElement) {
    const edge = outer.getBoundingClientRect();
    const { overflowX } = getComputedStyle(outer);
    const clips = outer.matches("section, main, svg") || overflowX != "visible";
    if (clips && (box.left < edge.left - 1 || box.right > edge.right + 1))
      flaws.push("cut: " + walker.currentNode.data);
  }
}
for (const chart of document.querySelectorAll("svg")) {
  const boxes = [...chart.querySelectorAll("text")].map((e) => [e.getBBox(), e.textContent]);
  boxes.forEach(([a, text], i) => boxes.slice(0, i).forEach(([b]) => {
    const apart = a.x >= b.x + b.width || b.x >= a.x + a.width || Math.abs(a.y - b.y) >= 11;
    if (!apart) flaws.push("overlap: " + text);
  }));
}
for (const place of document.querySelectorAll(".place")) {
  const end = document.createTreeWalker(place, NodeFilter.SHOW_TEXT).lastChild();
  const number = /:\\d+$/.exec(end.data);
  range.selectNodeContents(end);
  if (number) range.setStart(end, number.index);
  if (number && range.getClientRects().length > 1) flaws.push("broken: " + place.innerText);
}
return flaws;
"""


@pytest.fixture
def phone(page):
    size = dict(width=390, height=800, deviceScaleFactor=1, mobile=False)
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    yield page
    page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_nothing_is_cut_off_at_390_pixels(phone):
    names = [f"a_function_with_a_very_long_name_that_goes_on_and_on_{i}:12345" for i in range(8)]
    long = several_processes(**{f"worker{i}": [site(names[i:], 1000 * MIB)] for i in range(8)})
    for length, frame in enumerate(long["frames"]):
        frame["file"] = "x" * (21 + length) + ".c"
    save(phone.desk, "long.json", long)
    save(phone.desk, "resident.json", resident_dump())
    for arguments in [
        ("report", SAMPLE),
        ("report", "long.json", "--sort", "peak"),
        ("report", "resident.json"),
        ("report", ROOT / "tests/samples/dump-v1-annotated.json"),
        ("diff", "resident.json", "long.json"),
    ]:
        phone.open(*arguments)
        phone.click("#sites .opener")
        phone.all("canvas")[0].send_keys(*[Keys.DOWN] * 3)
        assert phone.browser.execute_script(FLAWS) == [], arguments
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390
