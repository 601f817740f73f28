"""The probes and the gate give the same ledger, also when a process moves between them."""

import random
import signal
import time

import pytest
from harness import fixture, is_probed, read_line, status_field, wait_until
from test_allocators import PRELOADS, other_notes

FIGURES = ("allocations", "frees", "allocated_bytes", "live_blocks", "live_bytes")
FIRST_REST = 0.2  # as mixture.c has it
BUILDS = {name: ("mixture", library) for name, library in PRELOADS.items()}
BUILDS |= {name: (f"mixture-{name}", "") for name in ("static", "musl", "musl-static")}


def ledger(dump):
    """The figures of each stack that the threads' steps have allocated from."""
    process = dump.processes[-1]
    assert (process["findings"], process["dropped_events"]) == ([], 0)
    assert other_notes(process) == []
    figures = {}
    for site in process["sites"]:
        frames = tuple((dump.frames[i]["function"], dump.frames[i]["line"]) for i in site["stack"])
        if "step" in dict(frames):
            key = (site["storage"], site["pool"], site["stack_complete"], frames)
            before = figures.get(key, [0] * len(FIGURES))
            figures[key] = [sum(pair) for pair in zip(before, map(site.get, FIGURES))]
    return figures


def begin(lab, build, is_attached, via, *arguments):
    """Returns the memtrace, and the process that speaks for the target."""
    program, library = BUILDS[build]
    command = ["env", f"LD_PRELOAD={library}", *fixture(program, *arguments)]
    if is_attached:
        target = lab.start_ready(command)
        tracer = lab.attach(target.pid, "--via", via, "--ring-size", "128M")
    else:
        target = tracer = lab.launch(command, "--via", via)
        tracer.wait_for_tracing()
        target.expect("ready")
    target.stdin.write(b"\n")
    return tracer, target


@pytest.mark.distro
@pytest.mark.parametrize("is_attached", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize(
    "build",
    [pytest.param(b, marks=[pytest.mark.kernel] if b == "glibc" else []) for b in BUILDS],
)
def test_each_way_gives_the_same_ledger(lab, build, is_attached):
    seed = random.Random(f"{build} {is_attached}").randrange(1000)
    tracer, target = begin(lab, build, is_attached, "auto", seed)
    assert "has moved to the gate" in read_line(tracer.stderr)
    steps = target.finish(stdin=b"\n").output.split()
    moved = (tracer.finish() if is_attached else tracer).dump
    assert moved.processes[-1]["via"] == "gate" and len(ledger(moved)) > 40

    for via in ("uprobes", "gate"):
        tracer, target = begin(lab, build, is_attached, via, seed, *steps)
        assert target.finish().output.split() == steps
        dump = (tracer.finish() if is_attached else tracer).dump
        assert dump.processes[-1]["via"] == via
        assert ledger(dump) == ledger(moved)


def has_gate(pid):
    with open(f"/proc/{pid}/maps") as maps:
        return "memtrace" in maps.read().replace("/memtrace/", "")


def test_nothing_is_put_into_a_quiet_process(lab):
    target = lab.start_ready(fixture("heap", "server"))
    tracer = lab.attach(target.pid)
    for _ in range(20):
        target.step()
        time.sleep(0.01)
    assert tracer.finish(signal.SIGINT).dump.process["via"] == "uprobes"
    assert "gate" not in tracer.report and not has_gate(target.pid)


def test_nor_into_a_busy_one_that_is_to_keep_its_probes(lab):
    tracer, target = begin(lab, "glibc", True, "uprobes", 1)
    time.sleep(0.5)
    assert tracer.finish(signal.SIGINT).dump.process["via"] == "uprobes"
    assert not has_gate(target.pid)


def test_a_process_that_cannot_move_keeps_its_probes_and_says_why(lab):
    command = ["prlimit", "--fsize=1000000", *fixture("mixture", 1)]
    target = lab.start_ready(command)
    tracer = lab.attach(target.pid)
    target.stdin.write(b"\n")
    time.sleep(0.5)
    target.finish(stdin=b"\n")
    process = tracer.finish().dump.process
    assert (process["via"], process["findings"], process["dropped_events"]) == ("uprobes", [], 0)
    assert "cannot move to the gate, since its `ulimit -f`" in tracer.report


@pytest.mark.kernel
def test_memtrace_may_be_killed_at_any_moment_of_a_move(lab):
    moments = random.Random(3)
    for _ in range(8):
        tracer, target = begin(lab, "glibc", True, "auto", 1)
        time.sleep(moments.uniform(0, 0.1) + FIRST_REST)
        tracer.finish(signal.SIGKILL)
        wait_until(lambda: status_field(target.pid, "TracerPid") == "0")

        tracer = lab.attach(target.pid, "--via", "gate")
        assert tracer.finish(signal.SIGINT).dump.findings == []
        # A kill can leave breakpoints behind. A run by uprobes clears those, and nothing else.
        if is_probed(target.pid, with_padding=False):
            lab.attach(target.pid, "--via", "uprobes").finish(signal.SIGINT)
        assert not is_probed(target.pid, with_padding=False)
        assert target.finish(stdin=b"\n").returncode == 0
