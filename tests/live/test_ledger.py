"""Figures and findings of real runs."""

import signal
import time

import pytest
from harness import fixture, restless

pytestmark = pytest.mark.sources

ABORTED = 128 + signal.SIGABRT


@pytest.mark.parametrize("program", ["heap", "heap-static"])
@pytest.mark.kernel
def test_each_allocation_function_counts_once(lab, links, program):
    dump = lab.trace(fixture(program, "family")).dump
    sizes = {
        "malloc": 101,
        "calloc": 102,
        "realloc": 103,
        "reallocarray": 104,
        "memalign": 105,
        "small memalign": 106,
        "aligned_alloc": 128,
        "posix_memalign": 108,
        "valloc": 109,
        "pvalloc": 110,
        "empty": 0,
        "large": 4 << 20,
    }
    for marker, size in sizes.items():
        (site,) = dump.sites(line=("heap.c", marker))
        assert (site["allocations"], site["live_bytes"], site["stack_complete"]) == (1, size, True)
    assert dump.total("allocations", "main") == len(sizes)
    assert dump.process["mapped"]["allocations"] == 0
    assert dump.process["allocators"] == ["glibc"]
    assert dump.process["from_start"]


def test_failed_calls_count_for_nothing(lab):
    process = lab.trace(fixture("heap", "failures")).dump.process
    heap = process["heap"]
    assert (heap["allocations"], heap["frees"], heap["live_bytes"]) == (1, 0, 10)
    assert process["mapped"]["allocations"] == process["untracked_frees"] == 0
    assert process["findings"] == []


def test_realloc_is_a_free_and_an_allocation_in_one_step(lab):
    dump = lab.trace(fixture("heap", "resizing")).dump
    heap = dump.process["heap"]
    assert (heap["allocations"], heap["frees"], heap["live_bytes"]) == (13, 12, 50)
    assert heap["peak_bytes"] == 200 * 4**9
    assert dump.total("live_bytes", line=("heap.c", "shrink")) == 50
    assert dump.process["mapped"]["allocations"] == 0


def test_the_peak_and_what_it_consisted_of(lab):
    dump = lab.trace(fixture("heap", "spike")).dump
    at_peak = {
        marker: dump.total("bytes_at_peak", line=("heap.c", marker))
        for marker in ("early", "tall", "late")
    }
    assert at_peak == {"early": 1000, "tall": 5000000, "late": 0}
    assert dump.document["peak_bytes"] == dump.process["heap"]["peak_bytes"] == 5001000
    assert max(point["heap_bytes"] for point in dump.process["timeline"]) == 5001000
    assert dump.process["timeline"][-1]["heap_bytes"] == 2000000
    assert dump.total("temporary", line=("heap.c", "temporary")) == 10
    assert dump.total("temporary", line=("heap.c", "early")) == 0


@pytest.mark.kernel
@pytest.mark.small_pages
def test_mappings_with_partial_unmaps(lab, links):
    dump = lab.trace(fixture("heap", "mappings")).dump
    assert dump.total("live_bytes", "holed", storage="mapped") == 6 * 4096
    assert dump.total("live_bytes", "remapped", storage="mapped") == 100 * 4096
    mapped = dump.process["mapped"]
    assert (mapped["allocations"], mapped["frees"], mapped["live_blocks"]) == (4, 2, 2)
    assert mapped["peak_bytes"] == 1106 * 4096


@pytest.mark.parametrize("program", ["heap", "heap-static"])
@pytest.mark.essential
@pytest.mark.kernel
def test_threads_that_share_blocks_and_exit(lab, links, program):
    lab.environment["MALLOC_ARENA_MAX"] = "3"
    dump = lab.trace(fixture(program, "threads")).dump
    assert dump.findings == []
    assert dump.process["dropped_events"] == dump.process["untracked_frees"] == 0
    assert dump.total("allocations", "worker") == 8 * 2001
    assert dump.total("live_bytes", "worker") == 8 * 333
    assert dump.sites("worker", storage="mapped") == []


@pytest.mark.kernel
def test_a_call_left_by_longjmp_hides_no_later_one(lab):
    dump = lab.trace(fixture("behaviour", "abandons_a_call")).dump
    assert dump.total("live_bytes", "allocate_deeper") == 555


@pytest.mark.machine("x86_64")
@pytest.mark.sources("uprobes")
def test_a_stack_page_that_is_away_for_a_moment_loses_no_call(lab):
    dump = lab.trace(fixture("behaviour", "loses_stack_pages")).dump
    # Some of the thread's stacks are cut, so its calls are all those that are not main's.
    assert dump.process["heap"]["allocations"] - dump.total("allocations", "main") == 2 * 10000
    assert dump.findings == [] and dump.process["notes"] == []


@pytest.mark.essential
@pytest.mark.kernel
def test_double_free_names_three_places(lab, links):
    run = lab.trace(fixture("bad_frees", "twice"), status=ABORTED)
    dump = run.dump
    (finding,) = dump.findings
    assert (finding["kind"], finding["count"]) == ("double_free", 1)
    assert (finding["size"], finding["block_id"]) == (48, 2)
    assert dump.functions(finding["allocated_at"])[:2] == ["make", "twice"]
    assert dump.functions(finding["freed_at"])[:2] == ["release", "twice"]
    assert dump.functions(finding["stack"])[0] == "release_again"
    assert dump.functions(finding["stack"])[-1] == "_start"
    assert dump.process["ended"] == {"signal": signal.SIGABRT}
    for text in (
        "double free",
        "allocated at    make",
        "first freed at  release ",
        "release_again",
    ):
        assert text in run.report
    assert run.report.index("FINDINGS") < run.report.index("LIVE AT") < run.report.index("PEAK")


@pytest.mark.parametrize(
    "scenario, kind, size",
    [
        (["realloc_after_free"], "double_free", 48),
        (["key_destructor"], "double_free", 48),
        (["interior", 16], "interior_free", 100000),
        (["interior", 3], "interior_free", 100000),
        (["interior", 99984], "interior_free", 100000),
        (["unknown"], "unknown_free", None),
        (["mapped"], "mismatched_free", 8192),
    ],
)
def test_bad_frees(lab, scenario, kind, size):
    (finding,) = lab.launch(fixture("bad_frees", *scenario)).finish().dump.findings
    assert (finding["kind"], finding["size"]) == (kind, size)
    assert (finding["allocated_at"] is None) == (kind == "unknown_free")


@pytest.mark.kernel
def test_late_attach_counts_older_blocks_as_untracked(lab, links):
    target = lab.start_ready(fixture("heap", "server"))
    tracer = lab.attach(target.pid)
    for _ in range(3):
        target.step()
    assert tracer.finish(signal.SIGINT).returncode == 0
    process = tracer.dump.process
    assert (process["from_start"], process["ended"], process["findings"]) == (False, None, [])
    assert (process["untracked_frees"], process["heap"]["live_bytes"]) == (1, 3000)
    assert tracer.dump.sites(line=("heap.c", "server leak"))[0]["stack_complete"]
    assert "since attaching" in tracer.report
    target.step()


def test_double_free_is_found_after_a_late_attach(lab):
    target = lab.start_ready(fixture("bad_frees", "twice_when_told"))
    tracer = lab.attach(target.pid)
    target.finish(stdin=b"\n")
    assert tracer.finish().returncode == 0
    assert [finding["kind"] for finding in tracer.dump.findings] == ["double_free"]
    assert tracer.dump.process["ended"] == {"signal": signal.SIGABRT}


def test_a_call_that_outlasts_the_attach_makes_no_false_double_free(lab):
    target = lab.start_ready(fixture("bad_frees", "returns_late"))
    tracer = lab.attach(target.pid, "--allocator", "malloc=take_slot,free=give_slot")
    time.sleep(0.5)  # The 220 ms in which no free is judged may not be over yet.
    assert target.finish(stdin=b"\n").returncode == 0
    findings = tracer.finish().dump.findings
    assert [(each["kind"], each["size"], each["count"]) for each in findings] == [
        ("double_free", 40, 1)
    ]


@pytest.mark.kernel
def test_attaching_to_busy_threads_finds_nothing_wrong(lab, links):
    lab.environment["MALLOC_ARENA_MAX"] = "1"
    target = lab.start_ready(restless())
    for _ in range(2):
        dump = lab.attach(target.pid, "-d", "0.3").finish().dump
        assert dump.findings == []
        assert dump.process["heap"]["allocations"] > 100
        assert dump.process["heap"]["live_blocks"] < 100
    assert target.finish().output == "intact\n"
