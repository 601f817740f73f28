"""memtrace report: every format, as its real consumer reads it."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import MEMTRACE, ROOT, Dump, fixture
from made_dumps import (
    HOSTILE,
    MIB,
    SAMPLE,
    hostile_dump,
    inspected_dump,
    made_dump,
    resident_dump,
    save,
    site,
)
from pprof_times import time_and_duration

SQL = "create table t(a); insert into t select randomblob(900) from generate_series(1, 500);"


def output_of(lab, *command):
    return subprocess.check_output(command, cwd=lab.folder, text=True, stderr=subprocess.STDOUT)


def pprof_total(lab, index, *flags):
    unit = "B" if "space" in index else "count"
    table = output_of(
        lab,
        "go",
        "tool",
        "pprof",
        "-top",
        f"-unit={unit}",
        f"-sample_index={index}",
        *flags,
        "a.pprof",
    )
    return int(re.search(r"of (\d+)\w* total", table)[1]), table


def folded_total(lab, *flags):
    lines = lab.read("report", "dump.json", "--format", "folded", *flags).output.splitlines()
    return sum(int(line.rpartition(" ")[2]) for line in lines)


def ms_print_totals(lab):
    """The bytes of each snapshot, the peak's number, and the whole text."""
    text = output_of(lab, "ms_print", "a.massif")
    rows = re.findall(r"^ *\d+ +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$", text, re.M)
    peak = int(re.search(r"(\d+) \(peak\)", text)[1])
    return [int(row.replace(",", "")) for row in rows], peak, text


def page_data(text):
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.S)[1])


@pytest.mark.parametrize(
    "command",
    [["sqlite3", ":memory:", SQL], fixture("service", "serve"), ["sh", "-c", "ls / | sort"]],
    ids=["sqlite3", "c++", "tree"],
)
def test_totals_are_equal_in_every_format(lab, command):
    processes = lab.trace(command, stdin=b"\n").dump.processes
    total = {
        key: sum(each["heap"][key] for each in processes)
        for key in processes[0]["heap"]
        if key != "scan"
    }
    scans = [each["heap"]["scan"] for each in processes if each["heap"]["scan"]]
    lost = sum(scan["lost"]["bytes"] + scan["indirect"]["bytes"] for scan in scans)
    for name in ("a.pprof", "a.massif", "a.html", "a.json"):
        lab.read("report", "dump.json", "-o", name)

    assert (lab.folder / "a.json").read_bytes() == (lab.folder / "dump.json").read_bytes()
    for index, expected in [
        ("inuse_space", total["live_bytes"]),
        ("inuse_objects", total["live_blocks"]),
        ("alloc_space", total["allocated_bytes"]),
        ("alloc_objects", total["allocations"]),
        ("peak_space", total["peak_bytes"]),
        ("lost_space", lost),
    ]:
        assert pprof_total(lab, index)[0] == expected

    weights = [
        total["live_bytes"],
        total["peak_bytes"],
        lost,
        total["allocated_bytes"],
        total["allocations"],
    ]
    keys = ("live", "peak", "lost", "allocated", "count")
    assert [folded_total(lab, "--sort", key) for key in keys] == weights

    rows = [
        [each["sites"][at + column] for column in (5, 6, 7, 9, 10)]
        for each in page_data((lab.folder / "a.html").read_text())["processes"]
        for at in range(0, len(each["sites"]), 13)
        if each["places"][each["sites"][at]]["storage"] == "malloc"
    ]
    assert [sum(column) for column in zip(*rows)] == weights

    largest = max(
        processes, key=lambda each: each["heap"]["peak_bytes"] + each["mapped"]["peak_bytes"]
    )
    snapshots, peak, _ = ms_print_totals(lab)
    assert snapshots[peak] == max(snapshots) == largest["heap"]["peak_bytes"]
    assert snapshots[-1] == largest["heap"]["live_bytes"]
    for each in processes:
        assert sum(size["allocations"] for size in each["sizes"]) == each["heap"]["allocations"]
        assert sum(size["live_bytes"] for size in each["sizes"]) == each["heap"]["live_bytes"]


def test_the_report_of_a_dump_is_that_of_the_run(lab):
    (lab.folder / "known").write_text("leak:load_tables\n")
    run = lab.trace(fixture("service", "serve"), "--suppressions", "known", stdin=b"\n")
    later = re.sub(r", site \d+", "", lab.read("report", "dump.json").output)
    assert "GROWING  " in later and "held by the global page_cache" in later
    assert later in run.report


def test_it_needs_no_root_and_no_binary(lab):
    shutil.copy(fixture("service")[0], lab.folder / "service")
    shutil.copy(MEMTRACE, lab.folder / "memtrace")
    lab.trace(["./service", "serve"], stdin=b"\n")
    os.unlink(lab.folder / "service")
    run = lab.start(["./memtrace", "report", "dump.json"], user=65534, extra_groups=[]).finish()
    assert re.search(r"LOST  .*\n.* log_request .*service.cc:\d+", run.output)


def test_root_shows_only_source_that_the_dumps_owner_may_read(lab):
    secret = lab.folder / "secret"
    secret.write_text("the secret line\n")
    secret.chmod(0o600)
    document = made_dump([site(["leak:1"], 100)])
    document["frames"][0]["file"] = str(secret)
    assert "the secret line" in lab.read("report", save(lab, "dump.json", document)).output
    os.chown(lab.folder / "dump.json", 65534, 65534)
    for name in ("text", "html"):
        assert "the secret line" not in lab.read("report", "dump.json", "-f", name).output


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/samples").glob("dump-*.json")), ids=lambda path: path.name
)
def test_every_sample_opens_whole(desk, sample):
    def assert_within(part, whole):
        if isinstance(part, dict):
            for key, value in part.items():
                assert_within(value, whole[key])
        elif isinstance(part, list):
            for pair in zip(part, whole, strict=True):
                assert_within(*pair)
        else:
            assert part == whole

    copy = json.loads(desk.read("report", sample, "--format", "json").output)
    assert_within(json.loads(sample.read_text()), copy)


def test_pprof_has_lines_and_inlined_calls(desk):
    desk.read("report", SAMPLE, "-o", "a.pprof")
    table = pprof_total(desk, "inuse_space", "-lines")[1]
    assert "File: service" in table
    assert re.search(r"cache_page \S*service.cc:34\n", table)
    assert re.search(r"std::make_unique \S+ \(inline\)", table)


def test_pprof_has_the_time_of_the_dump_and_no_duration(desk):
    document = made_dump([site(["leak"], 10)])
    document.update(started_at="2001-09-09T01:46:40Z", duration_ns=7200 * 10**9)
    desk.read("report", save(desk, "dump.json", document), "-o", "a.pprof")
    assert time_and_duration((desk.folder / "a.pprof").read_bytes()) == (1000007200 * 10**9, 0)
    assert "traced for 2" in output_of(desk, "go", "tool", "pprof", "-comments", "a.pprof")


def test_hostile_names_stay_text(desk):
    document = json.dumps(hostile_dump()).encode().replace(b'"main"', b'"ma\xff\\u0000in"')
    (desk.folder / "dump.json").write_bytes(document)
    for name in ("text", "json", "folded", "massif", "html"):
        output = desk.read("report", "dump.json", "--format", name).output
        assert "\x1b" not in output and "\0" not in output
    assert output.count("</script>") == 2 and "<!--" not in output and "<img" not in output
    assert set(HOSTILE) <= {frame[0] for frame in page_data(output)["frames"]}

    folded = desk.read("report", "dump.json", "--format", "folded").output.splitlines()
    assert len(folded) == len(HOSTILE) and all(line.count(";") == 2 for line in folded)
    assert not any(re.search(r" \d+ \d+$", line) for line in folded)
    desk.read("report", "dump.json", "-o", "a.massif")
    assert ms_print_totals(desk)[0] == [400, 400]
    desk.read("report", "dump.json", "-o", "a.pprof")
    total, table = pprof_total(desk, "inuse_space")
    assert total == 400 and "\x1b" not in table


def test_formats_without_room_for_a_warning_say_it_aside(desk):
    save(desk, "dump.json", made_dump([site(["leak"], 10)], dropped_events=3))
    for name in ("a.folded", "a.pprof", "a.massif"):
        assert "events were dropped" in desk.read("report", "dump.json", "-o", name).report


@pytest.fixture
def shop(desk):
    def aged(seconds):
        return dict(growth=dict(age_ns=seconds * 10**9, history=[]))

    document = made_dump(
        [
            site(["add_item:10", "checkout:5", "main:1"], 1024, 30, **aged(100)),
            site(["add_item:10", "restock:7", "main:2"], 1024, 20, **aged(100)),
            site(["add_item:12", "restock:8", "main:2"], 16, 640, **aged(1)),
            site(["parse:3", "restock:9", "main:2"], 40960, 1, **aged(5)),
        ]
    )
    document["frames"][-2]["module"] = "/opt/libparse.so.1"
    return save(desk, "dump.json", document)


def entries(text):
    steady = text.split("STEADY  ")[1].split("\n\n")[0]
    return re.findall(r"^ *(\S+ KiB)  (\S+) .*?(?:(\d+) stacks?, )?site", steady, re.M)


@pytest.mark.parametrize(
    "group, expected",
    [
        (
            "line",
            [
                ("50.0 KiB", "add_item", "2"),
                ("40.0 KiB", "parse", ""),
                ("10.0 KiB", "add_item", ""),
            ],
        ),
        ("function", [("60.0 KiB", "add_item", "3"), ("40.0 KiB", "parse", "1")]),
        ("module", [("60.0 KiB", "app", "3"), ("40.0 KiB", "libparse.so.1", "1")]),
    ],
)
def test_grouping(desk, shop, group, expected):
    assert entries(desk.read("report", shop, "--group", group).output) == expected


def test_grouping_by_shared_callers(desk, shop):
    assert (
        " 100.0 KiB  _start > main  (100%, 4 stacks)\n"
        "  70.0 KiB    restock  (70%, 3 stacks)\n"
        "  40.0 KiB      parse  (40%, 1 stack)\n"
        "  30.0 KiB      add_item  (30%, 2 stacks)\n"
        "  30.0 KiB    checkout > add_item  (30%, 1 stack)\n"
    ) in desk.read("report", shop, "--group", "callers").output


@pytest.mark.parametrize(
    "flags, kibibytes",
    [
        ("--function restock", 70),
        ("--function ^check --function pars*", 70),
        ("--module libparse", 40),
        ("--min-size 1K", 90),
        ("--min-size 1K --max-size 1K", 50),
        ("--min-age 1m", 50),
        ("--max-age 10s --function add_item", 10),
        ("--function nothing", 0),
    ],
)
def test_filters(desk, shop, flags, kibibytes):
    text = desk.read("report", shop, *flags.split()).output
    assert "traced 100.0 KiB" in text and re.search(
        r"! the figures are of \d of 4 sites, by --", text
    )
    assert folded_total(desk, *flags.split()) == kibibytes * 1024
    kept = Dump(desk.read("report", shop, "-f", "json", *flags.split()).output)
    assert kept.process["heap"]["live_bytes"] == kibibytes * 1024


def test_a_filter_keeps_the_path_that_holds_a_site(desk):
    desk.read("report", SAMPLE, "--min-size", "10K", "--max-size", "30K", "-o", "kept.json")
    assert "page_cache -> load_tables (service.cc:27)" in desk.read("report", "kept.json").output


def test_one_site_in_full(desk, shop):
    number = re.search(r"parse .* site (\d+)", desk.read("report", shop).output)[1]
    text = desk.read("report", shop, "--site", number).output
    assert "live       40.0 KiB in 1 block, about 5.0 s old" in text
    assert "  > parse  app.c:3\n    restock  app.c:9\n    main  app.c:2\n    _start" in text
    assert "has no site 9" in desk.refuse("report", shop, "--site", 9)


def test_a_dump_can_be_gated_later(desk):
    (desk.folder / "known").write_text("leak:log_request\n")
    desk.read("report", SAMPLE, "--fail-on", "leak", status=23)
    desk.read("report", SAMPLE, "--fail-on", "leak", "--suppressions", "known")


def test_shared_and_touched_sites_count_only_in_their_own_storage(desk):
    save(desk, "dump.json", resident_dump())
    for storage, size in dict(malloc=30, mapped=1024, shared=20, touched=16).items():
        assert folded_total(desk, "--storage", storage) == size * MIB
        massif = desk.read("report", "dump.json", "--format", "massif", "--storage", storage)
        assert set(re.findall(r"mem_heap_B=(\d+)", massif.output)) == {str(size * MIB)}
    desk.read("report", "dump.json", "-o", "a.massif", "--storage", "touched")
    assert "(estimates)" in output_of(desk, "ms_print", "a.massif")
    desk.read("report", "dump.json", "-o", "a.pprof")
    assert pprof_total(desk, "inuse_space")[0] == 30 * MIB


def test_formats_of_stacks_say_that_an_inspection_has_none(desk):
    save(desk, "dump.json", inspected_dump())
    for name in ("a.pprof", "a.folded", "a.massif"):
        assert "an inspection has no stacks" in desk.read("report", "dump.json", "-o", name).report
