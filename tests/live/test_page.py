"""What the HTML report shows, in headless Chromium."""

import json
import re

from harness import ROOT, wait_until
from made_dumps import (
    HOSTILE,
    MIB,
    SAMPLE,
    hostile_dump,
    inspected_dump,
    look,
    made_dump,
    resident_dump,
    save,
    several_processes,
    site,
)
from selenium import webdriver
from selenium.webdriver.common.keys import Keys


def test_verdicts_and_charts(page):
    page.open("report", SAMPLE)
    assert "39.0 KiB log_request" in page.text("#lost")
    assert "cache_page" in page.text("#growing") and "held by the global" in page.text("#growing")
    assert "load_tables" in page.text("#steady")
    assert page.text("#timeline text.peak") == "heap peak 8.2 MiB"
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
    assert page.is_zoomed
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
    assert page.is_zoomed


def test_the_table_sorts_filters_and_opens(page):
    page.open("report", SAMPLE)
    assert page.all("#sites .name")[0].text == "cache_page"
    page.all("#sites th button")[3].send_keys(Keys.ENTER)
    assert page.all("#sites .name")[0].text == "log_request"
    page.tab_to("▸")
    page.press(Keys.ENTER)
    assert page.text(".stack .name").startswith("operator new log_request serve main")
    assert page.text(".stack .blamed .name") == "log_request"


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
    assert page.text("#flame .readout") == "What is lost is unknown (not scanned)."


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
    assert page.weight == 2 << 20
    assert "pool frame arena: 93.8 KiB" in page.text("#flame .peaks")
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
    assert page.bands == ["heap in use", "heap free", "stacks", "mapped", "shared", "files"]

    assert page.text("#sites .name") == "refill_cache map_frame fill_table reserve"
    assert page.text("#sites .tag.growing") == "growing"
    for opener in page.all("#sites .opener"):
        opener.click()
    evidence = page.text("#sites .evidence")
    assert evidence.count("its blocks replace older ones") == 1
    assert "only 4.0 KiB of it is resident nothing points to 1.0 GiB in 1 mapping" in evidence

    assert "look like the blocks of refill_cache" in page.text("#older")
    assert "10.0 MiB 2,560 unknown 0" in page.text("#older")
    assert all(HOSTILE[0] in page.text(part) for part in ("#resident", "#older", "#parts"))
    assert not page.all("img")


def test_an_inspection_has_only_what_a_look_can_tell(page):
    page.open("report", save(page.desk, "dump.json", inspected_dump()))
    assert page.text("h2") == "Resident memory Heap blocks Largest mappings and files in memory"
    assert "no call was traced" in page.text(".coverage")
    assert "heap free unknown" in page.text("#resident") and "Start" not in page.text("#resident")


def test_resident_memory_over_time(page):
    document = resident_dump()
    (process,) = document["processes"]
    unsplit = look(4 * 10**9, heap=300 * MIB, heap_free=None)
    process["resident_timeline"] = [look(0), unsplit, process["resident"]["end"]]
    page.open("report", save(page.desk, "dump.json", document))
    assert page.text("#resident .readout").startswith("8.0 s heap in use 40.0 MiB heap free 60.0")
    page.tab_to("Resident memory over time")
    page.press(Keys.LEFT)
    assert page.text("#resident .readout").startswith("4.0 s heap 300.0 MiB stacks 1.0 MiB")


def test_python_frames_have_a_colour_of_their_own(page):
    document = made_dump([site(["handle", "python main", "main"], 100)])
    document["frames"][1].update(function="main", kind="python", module=None, file="app.py")
    page.open("report", save(page.desk, "dump.json", document))
    assert "your Python" in page.text("#flame .legend")
    native, python, again = page.flame_colours()[2:]
    assert python != native == again
    page.click("#sites .opener")
    assert page.text(".stack .python") == "main app.py:1"


def test_unknown_is_never_shown_like_zero(page):
    document = several_processes(first=[site(["a"], 100)], blind=[])
    document["processes"][1]["allocators"] = []
    point = dict(heap_bytes=100, mapped_bytes=0)
    document["processes"][0]["timeline"] = [dict(point, time_ns=0), dict(point, time_ns=10**9)]
    page.open("report", save(page.desk, "dump.json", document))
    assert page.cells("#processes")[1] == {
        **dict.fromkeys(
            ["Heap peak", "Heap", "Resident", "Lost", "Growing", "Findings"], "unknown"
        ),
        **dict.fromkeys(["Mapped peak", "Mapped"], "0"),
    }
    (row,) = page.cells("#sites")
    assert (row["Lost"], row["Growth"], row["Temporary"]) == ("unknown", "unknown", "0")
    assert page.all("#sites td.unknown")[0].get_attribute("title") == "unknown (not scanned)"
    assert "resident unknown" in page.text("#timeline") and not page.all(".line.resident")

    page.click("#processes .chooser", "blind")
    assert "no known allocator" in page.text("#flame .readout") in page.text("#sizes")


def test_choosing_a_process_changes_the_header_and_the_totals(page):
    document = several_processes(server=[site(["a"], MIB)], helper=[site(["b"], 2048)])
    document["processes"][1]["ended"] = dict(code=3)
    page.open("report", save(page.desk, "dump.json", document))
    assert page.text("h1") == "memtrace server and 1 more process"
    assert [row["Heap"] for row in page.cells("#processes")] == ["1.0 MiB", "2.0 KiB"]

    page.click("#processes .chooser", "helper")
    assert page.text("h1, header > .faint, .command") == (
        "memtrace helper pid 8, exit status 3 helper"
    )
    assert "traced 2.0 KiB" in page.text(".coverage") and page.browser.title.startswith("helper")
    assert page.text("#steady .figure, #sites .name") == "2.0 KiB b"


def test_peaks_that_never_coincided_are_not_added(page):
    document = several_processes(early=[site(["a"], 12 * MIB)], late=[site(["b"], 9 * MIB)])
    document["peak_bytes"] = 25 * MIB // 2
    page.open("report", save(page.desk, "dump.json", document), "--sort", "peak")
    assert page.weight == 12 * MIB and "21.0 MiB" not in page.text("#flame, #processes")
    for place in ("#flame", "#processes"):
        assert "together, their heaps peaked at 12.5 MiB" in page.text(place)
    page.tab_to("Peak of")
    page.press(Keys.END)
    wait_until(lambda: page.weight == 9 * MIB)


def test_mapped_memory_is_named_beside_the_heap_and_has_a_switch(page):
    sites = [site(["parse"], 4 * MIB), site(["collect"], 96 * MIB, storage="mapped")]
    timeline = [dict(time_ns=10**9, heap_bytes=4 * MIB, mapped_bytes=96 * MIB)]
    document = made_dump(sites, timeline=timeline)
    page.open("report", save(page.desk, "dump.json", document), "--sort", "peak")
    assert page.text("#timeline text.peak") == "heap peak 4.0 MiB mapped peak 96.0 MiB"
    assert page.weight == 4 * MIB and "mapped memory has more: 96.0 MiB" in page.text("#flame")
    page.click("#flame .choice button", "Mapped")
    assert page.weight == 96 * MIB and not page.all("#flame .warning")


def test_an_earlier_scan_tells_what_was_lost_and_nothing_of_the_rest(page):
    def leak(name):
        return site([name], 100, scan=dict(lost=dict(blocks=1, bytes=100)))

    document = several_processes(a=[leak("one")], b=[leak("two")], c=[site(["later"], 50)], d=[])
    for process in document["processes"][:3]:
        process["earlier_scan_ns"] = 10**9
    document["processes"][1]["ended"] = dict(exec=True)
    page.open("report", save(page.desk, "dump.json", document))
    assert page.text("#lost .figure") == "200 B (unknown in 1 process)"
    assert [row["Lost"] for row in page.cells("#processes")] == ["100 B"] * 2 + ["unknown"] * 2
    assert [row["Lost"] for row in page.cells("#sites")] == ["100 B", "100 B", "unknown"]
    text = page.desk.read("report", "dump.json").output
    assert re.findall(r"^LOST  100 B\n +100 B  (\w+)", text, re.M) == ["one", "two"]


def test_a_diff_neither_adds_peaks_nor_shows_an_unknown_heap_as_zero(page):
    for name, count in (("old.json", 1), ("new.json", 11)):
        sites = [site(["a"], MIB, count), site(["b"], MIB, count, storage="mapped")]
        save(page.desk, name, made_dump(sites))
    page.open("diff", "old.json", "new.json", "--sort", "peak")
    assert page.text("#change .figure") == "+10.0 MiB heap +10.0 MiB mapped"

    save(page.desk, "blind.json", made_dump([], allocators=[]))
    page.open("diff", "blind.json", "blind.json")
    assert page.text(".figure") == "unknown unknown unknown"
    assert "CHANGE  unknown" in page.desk.read("diff", "blind.json", "blind.json").output


def test_a_line_with_blocks_and_python_objects_has_two_rows_in_a_diff(page):
    empty = save(page.desk, "empty.json", made_dump([]))
    page.open("diff", empty, ROOT / "tests/samples/dump-v1-python.json")
    keys = page.each("#sites tbody", "e.id")
    assert len(keys) == len(set(keys)) and "Python objects" in page.text("#sites .tag")
