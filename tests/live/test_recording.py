"""The gate that records harms no process, and no process harms the reader of its buffer."""

import re
import signal
import time
from pathlib import Path

import pytest
from harness import Dump, fixture, scanned_bytes, wait_until
from serving import serve

pytestmark = pytest.mark.sources("gate", "nobody")

SAFE_ALLOCATOR = ("--allocator", "safe_", "--no-scan")
GATE_STACK_BYTES = 2048  # as docs/safety.md has it


def trace(lab, *scenario):
    run = lab.trace(fixture("recorded", *scenario), *SAFE_ALLOCATOR)
    dump = run.dump
    assert (dump.total("live_blocks", "afterwards"), dump.findings) == (1000, [])
    assert (dump.process["via"], dump.process["dropped_events"]) == ("gate", 0)
    return dump, [int(number) for number in run.output.split()]


@pytest.mark.kernel
def test_signal_handlers_may_allocate_at_any_moment(lab):
    dump, (calls, ticks) = trace(lab, "handlers")
    assert dump.total("allocations", "on_tick") == dump.total("frees", "on_tick") == ticks
    assert dump.total("frees", "pair") == dump.total("allocations", "pair") == calls + ticks


@pytest.mark.distro
def test_threads_may_be_cancelled_or_killed_at_any_moment(lab):
    dump, _ = trace(lab, "threads_die")
    assert dump.total("allocations", "pair") >= 200 >= dump.total("live_blocks", "pair")


def test_children_of_vfork_may_allocate(lab):
    dump, _ = trace(lab, "threads_vfork")
    assert dump.total("live_bytes", "in_borrower") == 40 * 7


def test_no_huge_page_fills_the_tables_of_the_gate(lab):
    run = lab.launch(fixture("paused", "polls_for_signal"))
    pid = run.wait_for_tracing()
    run.expect("ready")
    mappings = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    last = max(i for i, each in enumerate(mappings) if "memtrace-spliced" in each)
    assert "nh" in mappings[last + 1].split("VmFlags:")[1].split()


def test_the_gate_needs_little_stack(lab):
    plain = int(lab.start(fixture("recorded", "tiny_stacks", 4096)).finish().output)
    dump, _ = trace(lab, "tiny_stacks", plain + GATE_STACK_BYTES)
    assert dump.total("allocations", "on_tiny_stack") == 1000


def test_a_guard_page_inside_a_frame_is_not_touched(lab):
    dump, _ = trace(lab, "guard_in_frame")
    assert [site["stack_complete"] for site in dump.sites("below_guard")] == [True]


def test_garbage_on_a_stack_only_spoils_that_stack(lab):
    dump, _ = trace(lab, "garbage")
    assert dump.total("allocations", "allocate_under_garbage") == 4000


@pytest.mark.parametrize("threads", [2000, 5000], ids=["with lanes", "beyond the lanes"])
def test_thousands_of_threads_are_counted_exactly(lab, threads):
    run = lab.trace(fixture("recorded", "crowd", threads), stdin=b"\n")
    assert run.dump.total("frees", "in_crowd") == 200 * threads
    assert all(site["stack_complete"] for site in run.dump.sites("in_crowd"))
    assert (run.dump.findings, run.dump.process["dropped_events"]) == ([], 0)


@pytest.mark.parametrize("is_attached", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_process_that_overwrites_its_buffer_loses_events_that_are_counted(lab, is_attached, seed):
    command = fixture("recorded", "later", "scribbles", seed)
    if is_attached:
        target = lab.start_ready(command)
        tracer = lab.attach(target.pid)
    else:
        target = tracer = lab.launch(command)
        target.expect("ready")
    # A supply of chunks that has been spoilt shows only after a second without any.
    for _ in range(8):
        target.step()
        time.sleep(0.2)
    assert target.finish().returncode == 0
    dump = (tracer.finish() if is_attached else tracer).dump
    assert dump.process["dropped_events"] > 0
    assert dump.total("live_blocks", "afterwards") == 1000


def test_a_process_that_ends_with_a_spoilt_buffer_was_traced_all_the_same(lab):
    target = lab.start_ready(fixture("recorded", "later", "scribbles", 1))
    tracer = lab.attach(target.pid)
    tracer.stop()
    assert target.finish(stdin=b"\n").returncode == 0
    run = tracer.finish(signal.SIGCONT)
    assert run.dump.process["allocators"] == ["glibc"] and "not traced" not in run.report
    assert 0 < run.dump.process["dropped_events"] < 1e10


def test_an_attached_process_never_waits_for_a_memtrace_that_is_stopped(lab):
    target = lab.start_ready(fixture("mixture", 1, *[20000] * 4))
    tracer = lab.attach(target.pid, "--ring-size", "64K")
    tracer.stop()
    assert target.finish(stdin=b"\n").returncode == 0
    dump = tracer.finish(signal.SIGCONT).dump
    assert dump.process["dropped_events"] > 0 and dump.findings == []


@pytest.mark.libc
@pytest.mark.sources("auto", "nobody")
def test_a_stale_pointer_hides_no_leak(lab):
    command = fixture("recorded", "stale_pointers")
    assert scanned_bytes(lab.trace(command).dump.process)["lost"] == 0
    run = lab.trace(command, "--fail-on", "leak", status=23)
    assert scanned_bytes(run.dump.process)["lost"] == 3 * 777


@pytest.mark.sources("auto", "nobody")
def test_clearing_makes_no_page_resident(lab):
    command = fixture("recorded", "untouched")
    plain = int(lab.start(command).finish().output)
    # Where a huge page falls, it makes this many resident at once.
    assert int(lab.trace(command, "--fail-on", "leak").output) <= plain + 512


def test_listening_works(lab):
    server = serve(lab, *lab.via, "--", *fixture("citizen", "leaks", 1000))
    wait_until(lambda: Dump(server.get("/dump")).sites(line=("citizen.c", "session")))
    assert Dump(server.get("/dump")).process["via"] == "gate"
    assert b"memtrace_" in server.get("/metrics")


def test_top_works(lab, terminal):
    target = lab.start_ready(fixture("service", "serve", "forever"))
    terminal.start(*lab.via, "-p", target.pid)
    target.stdin.write(b"\n")
    terminal.expect(r"↑cache_page  service.cc:34$")
    terminal.press("q")
    terminal.expect_restored(0)
    assert lab.dump().process["via"] == "gate"
