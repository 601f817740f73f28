"""memtrace inspect, and what a traced run says of resident memory and older blocks."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    ROOM_FOR_A_BURST,
    fixture,
    is_ptraced,
    line_of,
    read_line,
    restless,
    status_field,
)
from test_allocators import PRELOADS

MIB = 1 << 20
PARTS = ("heap", "stacks", "mapped", "shared", "files")


def start(lab, *arguments, name="resident", **options):
    target = lab.start(fixture(name, *arguments), **options)
    target.first_line = read_line(target.stdout)
    if target.first_line != "done\n":
        read_line(target.stdout)
    return target


def inspect(lab, *arguments):
    run = lab.read("inspect", *arguments, "-o", "dump.json")
    run.process = run.dump.process
    run.resident = run.process["resident"]["end"]
    assert run.resident["total"] == sum(run.resident[part] for part in PARTS)
    return run


def lost_blocks(process):
    scans = [each["scan"] for each in process["older"]]
    return sum(scan["lost"]["blocks"] + scan["indirect"]["blocks"] for scan in scans)


def write_core(lab, pid):
    subprocess.run(
        ["gcore", "-o", "core", str(pid)], cwd=lab.folder, capture_output=True, check=True
    )
    return f"core.{pid}"


def memory_of(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return re.findall(r"^(?:Rss|Private_Dirty): +(\d+)", text, re.M)


@pytest.mark.sources("auto", "nobody")
def test_a_full_heap_and_a_free_one_look_different(lab):
    full = inspect(lab, "-p", start(lab, "full").pid)
    assert full.resident["heap_free"] < MIB and full.resident["allocator"] == "glibc"
    assert full.process["older"][0] == dict(
        size=100016, type=None, blocks=500, bytes=500 * 100016, scan=None, resembles=None
    )
    assert "500 blocks of 100,016 B" in full.output and "malloc_trim" not in full.output

    free = inspect(lab, "-p", start(lab, "fragmented").pid)
    assert free.resident["heap_free"] == pytest.approx(0.9 * free.resident["heap"], rel=0.01)
    assert 0.8 < free.resident["heap_releasable"] / free.resident["heap_free"] < 0.95
    assert "malloc_trim(0) would release" in free.output and "pins 34." in free.output
    assert lab.read("report", "dump.json").output == free.output


@pytest.mark.libc
@pytest.mark.essential
@pytest.mark.kernel
def test_a_random_heap_agrees_with_mallinfo(lab):
    check_random_heap(lab, 1, lambda pid: ["-p", pid, "--scan"])


@pytest.mark.sources("nobody")
def test_a_random_heap_without_privileges(lab):
    check_random_heap(lab, 2, lambda pid: ["-p", pid, "--scan"])


@pytest.mark.parametrize("seed", [3, 4])
@pytest.mark.port
def test_a_random_heap_from_a_core(lab, seed):
    check_random_heap(lab, seed, lambda pid: ["--core", write_core(lab, pid)])


def check_random_heap(lab, seed, choose):
    target = start(lab, "shuffled", seed)
    used, free, dropped = map(int, target.first_line.split())
    run = inspect(lab, *choose(target.pid))
    assert run.resident["heap"] - run.resident["heap_free"] == pytest.approx(used, rel=0.02)
    assert run.resident["heap_free"] == pytest.approx(free, rel=0.02)
    assert (run.resident["arenas"], run.resident["threads"], run.resident["gaps"]) == (4, 4, [])
    assert lost_blocks(run.process) == dropped > 500
    assert "held by the global table" in run.output and not is_ptraced(target.pid)


@pytest.mark.port
def test_older_objects_have_their_type_and_verdict(lab):
    target = start(lab, name="old_objects")
    run = inspect(lab, "-p", target.pid, "--scan")
    classes = {each["type"]: each for each in run.process["older"]}
    assert classes["Session"]["scan"]["reachable"] == dict(blocks=3000, bytes=3000 * 224)
    assert classes["Session"]["held_by"]["name"] == "sessions"
    assert classes["Request"]["scan"]["lost"]["blocks"] == lost_blocks(run.process) == 1000
    assert re.search(r"1,000 blocks of 224 B  Request .*\n +all lost", run.output)
    lab.read("report", "dump.json", "--fail-on", "leak", status=23)
    lab.read("report", "dump.json", "--fail-on", "growth=1M", status=24)

    # A trace judges its own blocks, so the older ones are named and fail nothing.
    tracer = lab.attach(target.pid, "--scan", "--fail-on", "leak").finish(signal.SIGINT)
    assert (tracer.returncode, lost_blocks(tracer.dump.process)) == (0, 1000)
    assert "218.8 KiB of older blocks is lost too" in tracer.report


@pytest.mark.parametrize("library", [name for name in PRELOADS.values() if name])
@pytest.mark.port
def test_other_allocators_are_read_from_their_records(lab, library):
    environment = {**lab.environment, "LD_PRELOAD": library}
    target = start(lab, 1, 64, 2, name="allocator_heap", env=environment)
    held = int(re.search(r"held=(\d+)", target.first_line)[1])
    resident = inspect(lab, "-p", target.pid).resident
    assert resident["allocator"] in library and resident["gaps"] == []
    assert held - MIB < resident["heap"] - resident["heap_free"] < held + 8 * MIB
    assert resident["heap_free"] > 8 * MIB and resident["mapped"] < 4 * MIB


def test_an_allocator_that_cannot_be_read_is_unknown(lab):
    run = inspect(lab, "-p", lab.start_ready(fixture("leaks-musl", "later", "none")).pid)
    assert run.resident["heap_free"] is None and "older" not in run.process
    assert re.search(r"unknown  heap free", run.output) and "musl" in run.resident["gaps"][0]


@pytest.mark.port
def test_memory_beyond_the_heap(lab):
    target = start(lab, "beyond_heap")
    run = inspect(lab, "-p", target.pid)
    assert 2 * MIB <= run.resident["mapped"] < 3 * MIB and run.resident["shared"] == MIB
    assert run.resident["total"] == pytest.approx(
        1024 * int(status_field(target.pid, "VmRSS")), abs=MIB
    )
    assert run.resident["open_files"] == [
        dict(name="/memfd:<b>\033[31m", descriptor=3, bytes=3 * MIB)
    ]
    assert "open as descriptor 3: /memfd:<b>" in run.output and "\033" not in run.output


@pytest.mark.kernel
def test_reading_gives_a_process_no_page(lab):
    """Pinning a page that a fork shares would give the process a copy of its own."""
    parent = lab.start(fixture("resident", "forked"))
    child = int(read_line(parent.stdout))
    before = memory_of(child)
    assert inspect(lab, "-p", child).resident["heap"] > 19 * MIB
    assert memory_of(child) == before
    assert inspect(lab, "-p", child, "--scan").process["older_scanned"]
    assert int(memory_of(child)[1]) < int(before[1]) + 64


def test_a_corrupt_or_changing_heap_costs_only_detail(lab):
    for seed in range(3):
        target = start(lab, "corrupt", seed)
        run = inspect(lab, "-p", target.pid)
        assert run.resident["heap"] == pytest.approx(20000 * 616, rel=0.03)
        assert sum(each["blocks"] for each in run.process["older"]) > 15000
    assert lost_blocks(inspect(lab, "-p", target.pid, "--scan").process) == 0
    target = lab.start_ready(restless())
    for _ in range(5):
        assert inspect(lab, "-p", target.pid).resident["total"] > 0


def test_a_page_that_is_missing_does_not_free_the_rest_of_the_heap(lab):
    run = inspect(lab, "-p", start(lab, "lacks_page").pid, "--scan")
    assert run.resident["heap_free"] < MIB and lost_blocks(run.process) == 0


@pytest.mark.sources("auto", "nobody")
def test_a_block_that_is_being_moved_is_not_lost(lab):
    target = lab.start(["nice", "-n", "19", *fixture("resident", "resizing")])
    target.expect("done")
    for _ in range(4):
        run = inspect(lab, "-p", target.pid, "--scan")
        assert not run.process["older_scanned"] or lost_blocks(run.process) == 0, run.output


def test_the_rest_of_an_older_pool_stays_a_root(lab):
    target = lab.start_ready(fixture("resident", "older_pool"))
    tracer = lab.attach(target.pid, "--scan", "--allocator", "pool_", "--fail-on", "leak")
    target.step()
    assert tracer.finish(signal.SIGINT).returncode == 0, tracer.report
    assert tracer.dump.process["heap"]["scan"]["reachable"]["bytes"] == 777 + 64


@pytest.mark.sources("nobody")
def test_the_gate_asks_nothing_of_a_thread_with_a_filter_of_its_own(lab):
    target = lab.start_ready(fixture("resident", "filtered_thread"))
    tracer = lab.attach(target.pid)
    target.step()
    assert tracer.finish(signal.SIGINT).dump.process["via"] == "gate"
    assert target.finish().returncode == 0


def test_what_inspect_refuses(lab):
    (lab.folder / "notes.txt").write_text("no core")
    assert "nothing to inspect" in lab.refuse("inspect")
    assert "one process or one core" in lab.refuse("inspect", "-p", "1,2")
    assert "no process with pid" in lab.refuse("inspect", "-p", 2**22 + 1)
    assert "notes.txt" in lab.refuse("inspect", "--core", "notes.txt")
    assert "cannot understand '123'" in lab.refuse("inspect", 123)


@pytest.mark.sources("uprobes", "nobody")
def test_a_trace_names_what_pins_a_free_heap(lab):
    target = lab.start_ready(fixture("resident", "later", "fragmented"))
    tracer = lab.attach(target.pid, ROOM_FOR_A_BURST)
    tracer.catch_up()
    target.step()
    dump = tracer.finish(signal.SIGINT).dump
    start, end = dump.process["resident"].values()
    assert start["heap"] < MIB and end["heap_free"] == pytest.approx(9000 * 4016, rel=0.01)
    (site,) = dump.sites(line=("resident.c", "take"))
    assert site["pinned_bytes"] == 9000 * 4016 and site["resident_bytes"] == 1000 * 4000
    pins = tracer.report.split("FREE HEAP PINNED BY LIVE BLOCKS")[1]
    assert f"resident.c:{line_of('resident.c', 'take')}" in pins.splitlines()[1]
    assert "glibc holds 34.5 MiB free; malloc_trim(0)" in tracer.report


def test_free_memory_in_many_arenas(lab):
    target = lab.start_ready(fixture("resident", "later", "arenas"))
    tracer = lab.attach(target.pid)
    target.step()
    end = tracer.finish(signal.SIGINT).dump.process["resident"]["end"]
    assert end["arenas"] == 9 and end["heap_free"] == pytest.approx(8 * 50 * 60016, rel=0.01)
    assert "MALLOC_ARENA_MAX=2" in tracer.report


@pytest.mark.sources("uprobes", "nobody")
def test_a_mapping_that_nothing_points_to_is_lost_and_fails_nothing(lab):
    run = lab.trace(fixture("resident", "lost_mapping"), "--fail-on", "leak")
    (lost,) = run.dump.sites(line=("resident.c", "dropped mapping"), storage="mapped")
    (kept,) = run.dump.sites(line=("resident.c", "kept mapping"), storage="mapped")
    assert (lost["lost_mappings"], lost["lost_mapped_bytes"]) == (1, MIB)
    assert "lost_mappings" not in kept and kept["resident_bytes"] == MIB
    assert "LOST MAPPINGS  1.0 MiB" in run.report
    assert run.dump.process["resident"]["start"] is None


def test_an_untouched_block_does_not_come_first(lab):
    run = lab.trace(fixture("resident", "hollow"))
    (site,) = run.dump.sites(line=("resident.c", "hollow"))
    assert site["resident_bytes"] <= 4 * MIB
    entries = re.findall(r"^ *\S+ MiB  (\w+) .*", run.report.split("STEADY  ")[1], re.M)
    assert entries[:2] == ["take", "hollow"] and re.search(r"only \S+ .iB resident", run.report)
