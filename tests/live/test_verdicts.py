"""Lost, growing and steady."""

import json
import re
import signal
import time

import pytest
from harness import fixture, is_ptraced, restless, scanned_bytes, status_field, wait_until
from test_allocators import PRELOADS
from test_real_programs import VALGRIND

pytestmark = pytest.mark.sources


def memcheck(lab, command):
    report = lab.start([*VALGRIND, "--leak-check=full", *command]).finish().report
    kinds = {"lost": "definitely", "indirect": "indirectly"}
    found = {key: re.search(rf"{word} lost: ([\d,]+)", report) for key, word in kinds.items()}
    return {key: int(match[1].replace(",", "")) if match else 0 for key, match in found.items()}


LEAKS = {
    "lists": {"lost": 1040, "indirect": 4960},
    "cycles": {"lost": 264, "indirect": 320},
    "interior": {"lost": 72, "indirect": 500},
    "thread_locals": {"lost": 77, "indirect": 0},
    "threads": {"lost": 3333, "indirect": 0},
    "in_mapping": {"lost": 99, "indirect": 0},
}


@pytest.mark.distro
@pytest.mark.parametrize("scenario", LEAKS)
def test_lost_bytes_equal_memchecks(lab, scenario):
    command = fixture("reach", scenario)
    ours = scanned_bytes(lab.trace(command).dump.process)
    assert {key: ours[key] for key in LEAKS[scenario]} == LEAKS[scenario] == memcheck(lab, command)
    if scenario == "interior":
        assert ours["possible"] == 370


@pytest.mark.parametrize(
    "build, preload",
    [("reach-static", ""), ("reach-musl", "")]
    + [("reach", PRELOADS[name]) for name in list(PRELOADS)[1:]],
)
@pytest.mark.parametrize("scenario", ["lists", "thread_locals"])
def test_no_allocators_bookkeeping_hides_or_makes_a_leak(lab, build, preload, scenario):
    command = ["env", f"LD_PRELOAD={preload}", *fixture(build, scenario)]
    dump = lab.trace(command, "--fail-on", "leak", status=23).dump
    sites = dump.sites(scenario)
    for key, expected in LEAKS[scenario].items():
        assert sum(site["scan"][key]["bytes"] for site in sites) == expected


@pytest.mark.kernel
def test_scan_after_a_fatal_signal(lab):
    dump = lab.trace(fixture("reach", "crashes"), status=134).dump
    found = scanned_bytes(dump.process)
    assert found["lost"] + found["indirect"] == 6000 and found["reachable"] == 240 + 123
    assert {site["held_by"]["root"] for site in dump.process["sites"] if "held_by" in site} == {
        "global",
        "stack",
    }


def test_a_lost_structure_is_one_entry_with_what_it_holds(lab):
    report = lab.trace(fixture("reach", "lists"), "--fold", "block", "--fold", "make_list").report
    assert "LOST 5.9 KiB " in report.splitlines()[3]
    assert "40 B itself, and it alone holds 3.9 KiB in 99 blocks" in report
    assert "held by the global kept_list" in report


@pytest.mark.essential
@pytest.mark.kernel
def test_scanning_a_running_process(lab):
    target = lab.start_ready(fixture("reach", "server"))
    tracer = lab.attach(target.pid, "--scan")
    for _ in range(3):
        target.step()
    page_tables = int(status_field(target.pid, "VmPTE"))
    tracer.catch_up()
    assert scanned_bytes(lab.dump("dump.1.json").process)["lost"] == 3 * 800
    target.step()
    found = scanned_bytes(tracer.finish(signal.SIGINT).dump.process)
    assert (found["lost"], found["indirect"], found["reachable"]) == (4 * 800, 0, 4 * 1300)
    assert tracer.dump.process["scan_pause_ns"] > 0 and "paused" in tracer.report
    roots = [site["held_by"]["root"] for site in tracer.dump.process["sites"] if "held_by" in site]
    assert sorted(roots) == ["epoll", "global"]
    assert int(status_field(target.pid, "VmPTE")) < page_tables + 100
    target.step()
    assert target.finish().returncode == 0


def test_a_freed_range_that_is_mapped_again_is_a_root(lab):
    target = lab.start_ready(fixture("reach", "reuses_a_range"))
    tracer = lab.attach(target.pid, "--scan")
    target.step()
    assert scanned_bytes(tracer.finish(signal.SIGINT).dump.process)["reachable"] == 900


def test_scanning_busy_threads_finds_nothing_lost(lab):
    target = lab.start_ready(restless())
    for _ in range(5):
        assert (
            lab.attach(target.pid, "--scan", "--fail-on", "leak").finish(signal.SIGINT).returncode
            == 0
        )
    assert target.finish().output == "intact\n"


def test_the_target_resumes_if_memtrace_is_killed_in_a_scan(lab):
    target = lab.start_ready(fixture("reach", "large"))
    tracer = lab.attach(target.pid, "--scan")
    target.step()
    tracer.send_signal(signal.SIGINT)
    wait_until(lambda: is_ptraced(target.pid))
    tracer.finish(signal.SIGKILL)
    target.step()


def section(report, title):
    """Of the first 40 lines."""
    screen = "\n".join(report.splitlines()[:40]) + "\n"
    return re.search(rf"^{title}  .*\n((?: .*\n)*)", screen, re.MULTILINE)[1]


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("build", ["service", "service-legacy"], ids=["c++", "rust"])
def test_a_small_leak_and_a_large_cache_are_told_apart(lab, build, attached):
    if attached:
        target = lab.start_ready(fixture(build, "serve", "for ever", "announces"))
        run = lab.attach(target.pid, "--scan")
        start = time.monotonic()
        target.stdin.write(b"\n")
        target.expect("warm")
        # A cache that is still filling does grow, so most of the trace must come after that.
        time.sleep(3 * (time.monotonic() - start))
        run.finish(signal.SIGINT)
    else:
        run = lab.trace(fixture(build, "serve"))
    lost, growing = section(run.report, "LOST"), section(run.report, "GROWING")
    assert "log_request" in lost.splitlines()[0] and "cache_page" not in lost
    assert "cache_page" in growing.splitlines()[0] and "log_request" not in growing
    assert re.search(r"\+[\d.]+ MiB/s, blocks about [\d.]+ m?s old", growing)
    assert attached or re.search(
        "held by the global (service::)?page_cache", growing, re.IGNORECASE
    )
    if build == "service":
        assert "remember_recent" in section(run.report, "STEADY") and "remember" not in growing
        assert attached or "load_tables" in section(run.report, "STEADY")
        assert "Page<20000ul>" in {site["type"] for site in run.dump.process["sites"]}


def test_a_leak_free_program_passes_50_times(lab):
    for _ in range(50):
        lab.trace(fixture("reach", "leak_free"), "--fail-on", "leak,finding")


@pytest.mark.parametrize(
    "command, flags, status",
    [
        (fixture("reach", "lists"), ["--fail-on", "leak"], 23),
        (fixture("reach", "lists"), ["--fail-on", "leak", "--no-scan"], 24),
        (fixture("reach", "lists"), ["--fail-on", "finding,peak=1M,growth=0"], 0),
        (fixture("reach", "lists"), ["--fail-on", "peak=7K"], 23),
        (fixture("service", "serve"), ["--fail-on", "growth=1M"], 23),
        (fixture("service", "serve"), ["--fail-on", "growth=20M"], 0),
        (fixture("heap", "dies", "exit"), ["--fail-on", "peak=1"], 7),
        (fixture("operators-mimalloc", "deletes_twice"), ["--fail-on", "finding"], 23),
    ],
)
def test_fail_on(lab, command, flags, status):
    lab.trace(command, *flags, status=status)


def test_fail_on_is_undecided_without_an_allocator_or_with_drops(lab):
    lab.run("strip", "-o", "bare", *fixture("reach-static"))
    lab.trace(["./bare", "lists"], "--fail-on", "leak", status=24)

    target = lab.start_ready(fixture("heap", "burst", 5000))
    tracer = lab.attach(target.pid, "--ring-size", "64K", "--scan", "--fail-on", "leak")
    tracer.stop()
    target.step()
    tracer.send_signal(signal.SIGCONT)
    assert tracer.finish(signal.SIGINT).returncode == 24 and "were dropped" in tracer.report


def test_suppressions(lab):
    flags = ["--fail-on", "leak", "--suppressions", "known"]
    (lab.folder / "known").write_bytes(
        b"\xef\xbb\xbf# ours\r\n leak: ^lis*s$ # why\r\nleak:absent\r\n"
    )
    run = lab.trace(fixture("reach", "lists"), *flags)
    assert scanned_bytes(run.dump.process)["suppressed"] == 6000
    assert run.dump.document["unused_suppressions"] == ["absent"] and "leak:absent" in run.report
    lab.trace(fixture("reach", "cycles"), *flags, status=23)

    (lab.folder / "known").write_text("leak:a\n\nlists\n")
    assert "known: line 3: " in lab.trace(["true"], *flags, status=125).report


def test_heap_snapshot_has_every_block_and_reaches_it(lab):
    heap = lab.trace(fixture("service", "serve"), "--heap-snapshot", "graph").dump.process["heap"]
    graph = json.loads((lab.folder / "graph").read_text())
    width = len(graph["snapshot"]["meta"]["node_fields"])
    nodes = [graph["nodes"][i : i + width] for i in range(0, len(graph["nodes"]), width)]
    names = [graph["strings"][node[1]] for node in nodes]
    assert len(nodes) == graph["snapshot"]["node_count"]
    assert (
        sum(node[4] for node in nodes) == graph["snapshot"]["edge_count"] == len(graph["edges"]) / 3
    )
    assert sum(node[3] for node in nodes) == heap["live_bytes"]
    assert sum(name.endswith(" [malloc]") for name in names) == heap["live_blocks"]
    assert names.count("Page<20000ul> [malloc]") == 400
    assert sum(name.startswith("log_request (service.cc:") for name in names) == 400
    assert {target // width for target in graph["edges"][2::3]} == set(range(1, len(nodes)))
