"""A selection of so many processes that they share their probes."""

import re
import signal
import subprocess

import pytest
from harness import fixture, is_probed, status_field, wait_until


def named_probes():
    """The ids of the groups that any memtrace has in tracefs."""
    script = "mount -t tracefs none /mnt && cat /mnt/uprobe_events"
    text = subprocess.check_output(["unshare", "-m", "sh", "-c", script], text=True)
    return set(re.findall(r":memtrace_(\w+)/", text))


def start_crowd(host, count=11):
    """Those that start first are attached last, and so share."""
    return [host.start_ready(fixture("heap", "server")) for _ in range(count)]


@pytest.mark.kernel
def test_each_member_is_counted_exactly_and_nobody_else_is_probed(host):
    lasting = host.start_ready(fixture("tree", "leader_exits_when_told"))
    stranger = host.start_ready(fixture("citizen", "leaks", 10))
    crowd = start_crowd(host)
    before = named_probes()
    tracer = host.select("--comm", "heap", "--comm", "tree", "--max-overhead", 1000)
    groups = named_probes() - before
    assert groups and not is_probed(stranger.outer_pid) and not is_probed(tracer.outer_pid)

    lasting.stdin.write(b"\n")
    wait_until(lambda: status_field(lasting.outer_pid, "State") == "Z")
    tracer.catch_up()
    lasting.step()
    expected = {lasting.inner_pid: 4000}
    for steps, member in enumerate(crowd, 1):
        for _ in range(steps):
            member.step()
        expected[member.inner_pid] = 1000 * steps
    crowd.pop(0).finish()
    dump = tracer.finish(signal.SIGINT).dump
    assert expected == {
        each["pid"]: dump.total("live_bytes", "leak", process=each)
        + dump.total("live_bytes", "server", process=each)
        for each in dump.processes
    }
    assert not dump.findings and not any(is_probed(member.outer_pid) for member in crowd)
    wait_until(lambda: not groups & named_probes())


def test_a_member_that_is_let_go_loses_its_breakpoints_alone(host):
    busy = host.start_ready(fixture("citizen", "busy"))
    crowd = start_crowd(host)
    tracer = host.select("--all")
    wait_until(lambda: not is_probed(busy.outer_pid))
    assert all(is_probed(member.outer_pid) for member in crowd)
    assert "over the limit" in tracer.finish(signal.SIGINT).report


def test_a_killed_run_leaves_no_breakpoint_and_the_next_removes_its_names(host):
    crowd = start_crowd(host)
    before = named_probes()
    tracer = host.select("--all")
    groups = named_probes() - before
    tracer.finish(signal.SIGKILL)
    for member in crowd:
        assert not is_probed(member.outer_pid)
        member.step()
    host.select("--comm", "absent").finish(signal.SIGINT)
    assert groups
    wait_until(lambda: not groups & named_probes())
