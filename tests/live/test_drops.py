"""A full ring drops the events of an attached process. That is counted, and makes no finding."""

import signal

import pytest
from harness import fixture

pytestmark = pytest.mark.sources


def attach_and_overflow(lab, *command):
    """The target takes one step while memtrace is stopped."""
    target = lab.start_ready(fixture(*command))
    tracer = lab.attach(target.pid, "--ring-size", "64K")
    tracer.stop()
    target.step()
    tracer.send_signal(signal.SIGCONT)
    return target, tracer


def test_a_full_ring_is_counted_and_shown(lab):
    _, tracer = attach_and_overflow(lab, "heap", "burst", 20000)
    process = tracer.finish(signal.SIGINT).dump.process
    heap = process["heap"]
    assert process["dropped_events"] + heap["allocations"] + heap["frees"] == 40000
    assert f"{process['dropped_events']:,} events dropped" in tracer.report
    assert "figures are uncertain" in tracer.report and process["findings"] == []


@pytest.mark.sources("uprobes", "gate")
def test_a_child_inherits_the_drops_just_before_its_fork(lab):
    _, tracer = attach_and_overflow(lab, "overflow", "fills_then_forks")
    parent, child = tracer.finish(signal.SIGINT).dump.processes
    assert child["dropped_events"] == parent["dropped_events"] > 0


def test_drops_that_were_counted_early_still_leave_a_gap(lab):
    """The fork makes memtrace count the drops before it has read the calls that precede them."""
    target, tracer = attach_and_overflow(lab, "overflow", "forks_then_fills")
    tracer.catch_up()
    target.step()
    parent = tracer.finish(signal.SIGINT).dump.processes[0]
    heap = parent["heap"]
    assert (parent["findings"], parent["untracked_frees"]) == ([], 1)
    assert parent["dropped_events"] + heap["allocations"] + heap["frees"] == 40003


def test_a_free_from_an_unknown_place_is_not_judged(lab):
    target, tracer = attach_and_overflow(
        lab, "overflow", "fills_then_loads", *fixture("plugin-1.so")
    )
    tracer.catch_up()
    target.step()
    assert tracer.finish(signal.SIGINT).dump.findings == []
