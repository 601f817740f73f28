"""The pause for a scan cannot be seen from inside, is short, and always ends."""

import re
import signal

import pytest
from harness import fixture, is_ptraced, read_line, status_field, thread_ids, wait_until

pytestmark = pytest.mark.sources

HIDDEN_BYTES = 777


def trace(lab, command, *flags):
    """Attaches, and lets the target set itself up."""
    target = lab.start_ready(command)
    tracer = lab.attach(target.pid, "--scan", *flags)
    target.step()
    return target, tracer


def launch(lab, command, *flags):
    run = lab.launch(command, *flags)
    pid = run.wait_for_tracing()
    run.expect("ready")
    run.step()
    return pid, run


def scan_now(lab, tracer):
    tracer.send_signal(signal.SIGUSR1)
    while not (written := re.search(r"wrote (\S+)", line := read_line(tracer.stderr))):
        assert line
    return lab.dump(written[1])


def sleeps_of_threads(pid):
    """Returns, once all threads but the first are asleep, how often each has gone to sleep."""
    others = [tid for tid in thread_ids(pid) if tid != pid]
    wait_until(lambda: all(status_field(tid, "State") == "S" for tid in others))
    return [status_field(tid, "voluntary_ctxt_switches") for tid in others]


def assert_waits_are_undisturbed(lab, pid, target, tracer):
    scan_now(lab, tracer)
    before = sleeps_of_threads(pid)
    dump = scan_now(lab, tracer)
    assert len(before) == 17 and sleeps_of_threads(pid) == before
    (site,) = dump.sites("hide_block")
    assert site["scan"]["reachable"]["bytes"] == HIDDEN_BYTES
    target.step()


@pytest.mark.essential
@pytest.mark.kernel
@pytest.mark.sources("uprobes", "gate")
def test_a_waiting_thread_is_not_even_woken(lab):
    target, tracer = trace(lab, fixture("paused", "waits"))
    assert_waits_are_undisturbed(lab, target.pid, target, tracer)


@pytest.mark.parametrize("program", ["paused", "paused-musl"])
@pytest.mark.sources("uprobes", "gate")
def test_nor_is_one_that_blocks_every_signal(lab, program):
    target, tracer = trace(lab, fixture(program, "waits", "blocking"))
    assert_waits_are_undisturbed(lab, target.pid, target, tracer)


@pytest.mark.sources("uprobes", "gate")
def test_nor_one_of_a_launched_command(lab):
    pid, run = launch(lab, fixture("paused", "waits"), "--scan")
    assert_waits_are_undisturbed(lab, pid, run, run)


@pytest.mark.kernel
@pytest.mark.parametrize("program", ["paused", "paused-musl"])
def test_a_thread_that_wakes_in_the_pause_hides_no_pointer(lab, program):
    target, tracer = trace(lab, fixture(program, "wakes_often"))
    for _ in range(8):
        process = scan_now(lab, tracer).process
        assert process["heap"]["scan"], process["notes"]
        assert process["heap"]["scan"]["lost"]["bytes"] == 0
    target.step()


@pytest.mark.sources("uprobes")
def test_such_a_thread_is_paused_among_thousands_of_others(lab):
    sleeper = "threading.Thread(target=time.sleep, args=(100,)).start()"
    crowd = f"import threading, time\nfor _ in range(2000): {sleeper}\nprint('ready', flush=True)"
    lab.start_ready(["/usr/bin/python3", "-c", crowd])
    _, tracer = trace(lab, fixture("paused-musl", "wakes_often"))
    assert scan_now(lab, tracer).process["notes"] == []


@pytest.mark.sources("uprobes", "gate")
def test_a_process_in_vfork_is_neither_scanned_nor_kept(lab):
    target, tracer = trace(lab, fixture("paused", "stuck"), "--no-follow")
    wait_until(lambda: status_field(target.pid, "State") == "D")
    notes = scan_now(lab, tracer).process["notes"]
    assert notes == ["not scanned: a child of vfork was running in its memory"]
    assert not is_ptraced(target.pid)
    target.step()
    process = scan_now(lab, tracer).process
    assert (process["heap"]["scan"]["reachable"]["bytes"], process["notes"]) == (1 << 20, [])


def test_a_write_is_not_cut_short_even_if_that_costs_the_scan(lab):
    target, tracer = trace(lab, fixture("paused", "keeps_writing"), "--no-follow")
    for _ in range(3):
        process = scan_now(lab, tracer).process
        assert process["heap"]["scan"] or "not scanned: a thread" in process["notes"][-1]
    target.step()


@pytest.mark.parametrize(
    "flags", [["--scan"], ["--watch", "alloc size>1G", "--on-match", "stop"]], ids=["scan", "stop"]
)
def test_an_exec_while_the_threads_are_being_seized_goes_through(lab, flags):
    target = lab.start_ready(fixture("paused", "execs_when_seized"))
    tracer = lab.memtrace("-o", "dump.json", "-d", "100ms", *flags, "-p", target.pid)
    target.expect("replaced")
    assert tracer.finish().returncode in (0, 125)


def test_a_process_that_is_killed_in_the_pause_gets_no_verdict(lab):
    target, tracer = begin_long_pause(lab)
    wait_until(lambda: is_ptraced(target.pid))
    target.kill()
    assert tracer.finish().returncode == 0
    scan = lab.dump("dump.1.json").process["heap"]["scan"]
    assert scan is None or scan["lost"]["bytes"] == 0


def test_a_stopped_process_is_scanned_and_stays_stopped(lab):
    target, tracer = trace(lab, fixture("paused", "wakes_often"))
    target.send_signal(signal.SIGSTOP)

    def is_stopped():
        return all(status_field(tid, "State") == "T" for tid in thread_ids(target.pid))

    wait_until(is_stopped)
    assert scan_now(lab, tracer).process["heap"]["scan"]["lost"]["bytes"] == 0
    wait_until(is_stopped)


def test_a_signal_ends_the_wait_of_a_process_that_was_scanned_while_stopped(lab):
    target, tracer = trace(lab, fixture("paused", "polls_for_signal"))
    wait_until(lambda: status_field(target.pid, "State") == "S")
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(target.pid, "State") == "T")
    assert scan_now(lab, tracer).process["heap"]["scan"]["lost"]["bytes"] == 0
    target.send_signal(signal.SIGUSR1)
    target.send_signal(signal.SIGCONT)
    target.expect("woken")


@pytest.mark.kernel
def test_reserved_addresses_are_not_gone_through(lab):
    # Reading an entry for each of their pages would take several times the limit.
    target, tracer = trace(lab, fixture("paused", "reserves", 65536), "--max-pause", "10s")
    process = tracer.finish(signal.SIGINT).dump.process
    assert process["heap"]["scan"]["reachable"]["bytes"] == 2 * HIDDEN_BYTES
    assert "pausing" not in tracer.report


def begin_long_pause(lab, *flags):
    target, tracer = trace(lab, fixture("paused", "points_everywhere", 256), *flags)
    tracer.send_signal(signal.SIGUSR1)
    while "the probes make" in (estimate := read_line(tracer.stderr)):
        pass
    assert re.search(r"pausing paused \(pid \d+\) to scan 25\d.\d MiB, for an estimated", estimate)
    return target, tracer


def test_memory_full_of_pointers_is_scanned(lab):
    target, tracer = begin_long_pause(lab)
    assert "wrote" in read_line(tracer.stderr)
    scan = lab.dump("dump.1.json").process["heap"]["scan"]
    assert scan["reachable"]["blocks"] == 65537


def test_sigint_ends_a_pause_and_no_other_follows(lab):
    target, tracer = begin_long_pause(lab)
    tracer.finish(signal.SIGINT)
    assert tracer.returncode == 0 and "pausing" not in tracer.report
    for name in ("dump.1.json", "dump.json"):
        process = lab.dump(name).process
        assert process["heap"]["scan"] is None
        assert process["notes"] == ["not scanned: the pause was interrupted"]
    target.step()


def test_a_pause_is_given_up_at_the_limit(lab):
    target, tracer = begin_long_pause(lab, "--max-pause", "50ms", "--fail-on", "leak")
    assert "wrote" in read_line(tracer.stderr)
    assert not is_ptraced(target.pid)
    target.step()
    assert tracer.finish(signal.SIGINT).returncode == 24
    assert "not scanned: the pause was given up after 50 ms; allow more" in tracer.report


def test_a_pause_that_cannot_end_in_time_is_not_begun(lab):
    target, tracer = trace(lab, fixture("paused", "points_everywhere", 256), "--max-pause", "2ms")
    report = tracer.finish(signal.SIGINT).report
    assert "pausing" not in report and "or more; allow that with --max-pause" in report


def test_stopping_memtrace_does_not_keep_the_target_paused(lab):
    target, tracer = begin_long_pause(lab)
    wait_until(lambda: is_ptraced(target.pid))
    tracer.send_signal(signal.SIGSTOP)
    target.step()
    wait_until(lambda: not is_ptraced(target.pid))


def test_each_process_is_shown_as_it_was_at_its_own_scan(lab):
    targets = [lab.start_ready(fixture("paused", "keeps_changing")) for _ in range(3)]
    tracer = lab.attach(",".join(str(target.pid) for target in targets), "--scan")
    for target in targets:
        target.step()
    for _ in range(6):
        processes = scan_now(lab, tracer).processes
        assert len(processes) == 3
        for site in (site for process in processes for site in process["sites"]):
            judged = sum(amount["bytes"] for amount in site["scan"].values() if amount)
            assert judged == site["live_bytes"]
