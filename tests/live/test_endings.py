"""Who answers for a leak across a fork or an exec, and what is said when nobody can tell."""

import resource
import re
import signal

import pytest
from harness import fixture, is_ptraced, scanned_bytes

pytestmark = pytest.mark.sources


def lost_by_process(dump):
    return [found["lost"] + found["indirect"] for found in map(scanned_bytes, dump.processes)]


@pytest.mark.libc
def test_a_leak_from_before_a_fork_counts_once(lab):
    run = lab.trace(fixture("endings", "leaks_and_forks"), "--fail-on", "leak", status=23)
    assert lost_by_process(run.dump) == [1000] + 6 * [0]
    assert scanned_bytes(run.dump.processes[-1])["unjudged"] == 1000
    assert "LOST 1000 B   " in run.report and "holds: 1000 B lost" in run.report
    assert "LOST 1000 B   " in lab.read("report", "dump.json").output


def test_a_child_answers_for_what_it_allocated_or_lost_itself(lab):
    assert lost_by_process(lab.trace(fixture("endings", "child_leaks")).dump) == [1000, 230]


def test_a_child_need_not_keep_its_parents_local_variables(lab):
    lab.trace(fixture("endings", "child_needs_no_local"), "--fail-on", "leak")


@pytest.mark.libc
def test_what_another_thread_held_at_the_fork_is_no_leak(lab):
    lab.trace(fixture("endings", "forks_beside_a_thread"), "--fail-on", "leak")


def test_a_child_holds_what_its_shared_memory_holds(lab):
    dump = lab.trace(fixture("endings", "shares_a_table"), "--fail-on", "leak").dump
    assert [scanned_bytes(each)["reachable"] for each in dump.processes] == [100, 100, 400]


@pytest.mark.libc
@pytest.mark.parametrize(
    "way", ["list", "search", pytest.param("among_threads", marks=pytest.mark.kernel)]
)
def test_a_program_is_scanned_before_exec(lab, way):
    run = lab.trace(fixture("endings", "execs", way), "--fail-on", "leak", status=23)
    assert lost_by_process(run.dump) == [100000, 0]
    assert run.dump.processes[0]["ended"] == {"exec": True}
    assert "LOST 97.7 KiB   " in run.report and "keep(malloc(size));" in run.report


def test_a_failed_exec_leaves_the_verdict_to_the_exit(lab):
    dump = lab.trace(fixture("endings", "execs", "failing")).dump
    assert lost_by_process(dump) == [100000 + len("absent") + 1]


def test_an_exec_that_was_not_seen_coming_is_undecided(lab):
    run = lab.trace(fixture("endings", "execs", "raw"), "--fail-on", "leak", status=24)
    assert "(unknown in 1 process)" in run.report
    assert "not scanned: it called exec before it could be paused" in run.report


@pytest.mark.libc
def test_wrappers_that_only_exec_pass(lab):
    lab.trace(["env", "nice", "sh", "-c", "exec true"], "--fail-on", "leak,finding")


def attach_and_leak(lab, ending, *flags):
    target = lab.start_ready(fixture("endings", "leaks_when_told", ending))
    tracer = lab.attach(target.pid, *flags)
    target.step()
    assert not is_ptraced(target.pid)
    return target, tracer


@pytest.mark.parametrize("ending", ["exit", "_exit"])
def test_an_attached_process_is_scanned_as_it_exits(lab, ending):
    # It waits only a moment for memtrace, which a busy machine may not give a turn by then.
    for _ in range(5):
        target, tracer = attach_and_leak(lab, ending, "--scan", "--fail-on", "leak")
        assert target.finish().returncode == 5
        if tracer.finish().returncode != 24:
            break
    assert tracer.returncode == 23 and lost_by_process(tracer.dump) == [1234]
    assert tracer.dump.process["ended"] == {"code": 5}


def test_an_exit_does_not_wait_while_other_threads_run(lab):
    target, tracer = attach_and_leak(lab, "among_threads", "--scan", "--fail-on", "leak")
    assert (target.finish().returncode, tracer.finish().returncode) == (5, 24)
    # Without BPF the threads are counted afterwards, when the process may be gone already.
    is_gone = lab.source == "nobody" and "it ended before it could be paused" in tracer.report
    assert is_gone or "not scanned: it exited while it had other threads" in tracer.report


@pytest.mark.kernel
def test_an_exit_does_not_wait_for_a_memtrace_that_is_stopped(lab):
    target, tracer = attach_and_leak(lab, "exit", "--scan", "--fail-on", "leak")
    tracer.stop()
    assert target.finish().returncode == 5
    assert tracer.finish(signal.SIGCONT).returncode == 24
    assert re.search("not scanned: it (ended before it could be paused|was gone)", tracer.report)


def test_the_advice_to_add_scan_is_for_those_who_have_not(lab):
    for flags, words in (([], "add --scan"), (["--scan"], "not scanned")):
        target, tracer = attach_and_leak(lab, "signal", *flags)
        target.finish()
        assert f"LOST unknown ({words})" in tracer.finish().report
        assert f"LOST unknown ({words})" in lab.read("report", "dump.json").output
    assert "add --scan" not in tracer.report


def test_after_a_drop_no_block_is_called_lost(lab):
    target = lab.start_ready(fixture("heap", "burst", 5000))
    tracer = lab.attach(target.pid, "--ring-size", "64K", "--scan")
    tracer.stop()
    target.step()
    tracer.send_signal(signal.SIGCONT)
    assert "LOST unknown (events dropped)" in tracer.finish(signal.SIGINT).report
    assert lost_by_process(tracer.dump) == [0] and "\nLOST  " not in tracer.report


def test_too_few_descriptors_give_the_cause_and_no_verdict(lab):
    statuses = set()
    for limit in range(20, 72):
        run = lab.launch(
            fixture("endings", "shares_a_table"),
            "--fail-on",
            "leak,finding",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        ).finish()
        statuses.add(run.returncode)
        assert run.returncode == 0 or "ulimit -n" in run.report, run.report
        assert "no known allocator" not in run.report and "\nLOST  " not in run.report
        if run.returncode == 0:
            break
    assert statuses <= {0, 24, 125} and len(statuses) > 1
