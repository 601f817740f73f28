"""The target does what it would have done untraced, whatever happens to memtrace."""

import os
import random
import select
import signal
import time
from pathlib import Path

import pytest
from harness import MEMTRACE, fixture, is_probed, read_line, restless, status_field, wait_until

pytestmark = pytest.mark.sources

FUTEX = {"x86_64": 202, "aarch64": 98}[os.uname().machine]
PLUGIN = fixture("plugin-1.so")[0]
COUNTS_SIGNALS = fixture("behaviour", "counts_signals")


def wait_for_report(run):
    while "wrote dump.json" not in read_line(run.stderr):
        pass


def step_while_stopped(run):
    """Stops memtrace, and then has its command go on. Returns the command's pid."""
    pid = run.wait_for_tracing()
    run.expect("ready")
    run.stop()
    run.stdin.write(b"\n")
    return pid


def is_held(pid):
    """A probe holds a thread in a tracee stop, and the gate in a futex."""
    call = Path(f"/proc/{pid}/syscall").read_text().split()[0]
    return status_field(pid, "State") == "t" or call == str(FUTEX)


def wait_until_left_alone(lab, pid):
    """The kernel removes the probes of a memtrace that was killed. A gate stays, asleep."""
    wait_until(lambda: lab.source != "uprobes" or not is_probed(pid))


def test_a_command_keeps_its_input_output_and_surroundings(lab):
    assert lab.trace(["cat"], stdin=b"through\n").output == "through\n"

    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; env"
    wrapper = ["env", "--block-signal=URG,USR2", "--ignore-signal=PIPE", "prlimit", "-n256:"]
    untraced = lab.start([*wrapper, "bash", "-c", script]).finish().output
    traced = lab.start([*wrapper, MEMTRACE, "-o", "dump.json", "--", "bash", "-c", script]).finish()
    assert traced.output == untraced
    assert traced.dump.processes[0]["heap"]["allocations"] > 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_command_gets_the_signal_exactly_once(lab, number, send):
    run = lab.launch(COUNTS_SIGNALS)
    pid = run.wait_for_tracing()
    run.expect("ready")
    send(run.pid, number)
    wait_for_report(run)
    run.expect("signal")
    assert (run.dump.process["ended"], run.dump.process["heap"]["live_bytes"]) == (None, 1234)
    wait_until(lambda: not is_probed(pid))
    assert status_field(pid, "TracerPid") == "0"
    time.sleep(0.3)
    assert run.finish().returncode == 1
    assert run.dump.process["ended"] == {"code": 1}


def test_a_command_that_is_slow_to_take_a_signal_gets_it_once(lab):
    program = """if True:
        import signal, sys, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        print("ready", flush=True)
        while "TracerPid:\\t0" not in open("/proc/self/status").read():
            time.sleep(0.001)
        sys.exit(sum(bool(signal.sigtimedwait([signal.SIGTERM], 0.5)) for _ in range(2)))"""
    run = lab.launch(["/usr/bin/python3", "-c", program])
    run.expect("ready")
    run.signal_group(signal.SIGTERM)
    assert run.finish().returncode == 1


def test_ctrl_z_stops_memtrace_also_when_it_is_not_the_commands_tracer(lab):
    run = lab.launch(COUNTS_SIGNALS, "--no-follow", "--no-scan")
    pid = run.wait_for_tracing()
    run.expect("ready")
    run.signal_group(signal.SIGTSTP)
    wait_until(lambda: status_field(pid, "State") == status_field(run.pid, "State") == "T")
    run.signal_group(signal.SIGCONT)
    run.step()


def test_a_second_sigint_ends_the_wait(lab):
    run = lab.launch(COUNTS_SIGNALS)
    run.expect("ready")
    run.send_signal(signal.SIGINT)
    run.expect("signal")
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    run.step()


@pytest.mark.kernel
def test_a_full_ring_holds_a_launched_command(lab, links):
    run = lab.launch(fixture("heap", "burst", 20000), "--ring-size", "64K")
    pid = step_while_stopped(run)
    wait_until(lambda: is_held(pid))
    run.send_signal(signal.SIGCONT)
    process = run.finish().dump.process
    assert (process["dropped_events"], process["heap"]["allocations"]) == (0, 20000)


@pytest.mark.kernel
def test_holding_neither_leaks_nor_swallows_sigurg(lab):
    run = lab.trace(fixture("behaviour", "urgent_data"), "--ring-size", "64K", status=1)
    assert run.output == "signal\n"


def test_no_sigurg_is_lost_to_a_hold(lab):
    run = lab.trace(fixture("behaviour", "signals_a_loader", PLUGIN))
    assert run.output == "1000\n"


@pytest.mark.kernel
def test_a_hold_reaches_no_handler_when_memtrace_is_killed(lab):
    run = lab.launch(fixture("behaviour", "loads_and_allocates", PLUGIN))
    pid = step_while_stopped(run)
    wait_until(lambda: is_held(pid))
    run.kill()
    run.expect("done")
    assert run.finish().output == "0\n"


def test_a_hold_overwrites_no_signal_frame_when_memtrace_is_killed(lab):
    run = lab.launch(fixture("behaviour", "loads_on_a_coroutine", PLUGIN))
    pid = step_while_stopped(run)
    wait_until(lambda: is_held(pid) or select.select([run.stdout], [], [], 0)[0])
    run.kill()
    assert run.finish().output == "loaded\nreturned\n"


def test_a_command_that_blocks_every_signal_is_held_and_keeps_its_mask(lab):
    command = ["env", "--block-signal", "grep", "SigBlk", "/proc/self/status"]
    run = lab.trace(command)
    assert run.output == lab.start(command).finish().output
    assert run.dump.processes[-1]["heap"]["allocations"] > 0 and run.dump.findings == []


@pytest.mark.essential
@pytest.mark.kernel
def test_a_signal_may_switch_stacks_inside_malloc(lab):
    run = lab.trace(fixture("behaviour", "switches_stacks"), "--fail-on", "leak,finding")
    allocations, ticks = map(int, run.output.split())
    dump = run.dump
    assert dump.total("allocations", "allocate_under_ticks") == allocations
    assert dump.total("allocations", "map_briefly", storage="mapped") == ticks
    assert dump.process["notes"] == []


def test_sigkill_at_any_moment_after_attaching(lab, links):
    target = lab.start_ready(restless())
    moments = random.Random(1)
    for _ in range(6):
        tracer = lab.memtrace(*lab.via, "-p", target.pid)
        time.sleep(moments.uniform(0, 0.4))
        tracer.finish(signal.SIGKILL)
        wait_until_left_alone(lab, target.pid)
        target.step()
    assert target.finish().output == "intact\n"
    assert os.listdir(lab.folder) == []


def test_sigkill_at_any_moment_after_launching(lab):
    moments = random.Random(2)
    for attempt in range(8):
        run = lab.launch(fixture("behaviour", "busy"), "--ring-size", "64K")
        wait_until(run.children)
        pid = run.children()[0]
        time.sleep(moments.uniform(0, 0.05 * attempt))
        if attempt % 2:
            run.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
        run.kill()
        run.wait()
        run.expect("ready")
        wait_until_left_alone(lab, pid)
        run.step()
        assert run.finish().output == "intact\n"


@pytest.mark.essential
@pytest.mark.kernel
def test_other_processes_get_no_breakpoint(lab, links):
    target = lab.start_ready(fixture("heap", "server"))
    before = lab.start_ready(fixture("heap", "server"))
    tracer = lab.attach(target.pid)
    after = lab.start_ready(fixture("heap", "server"))
    assert is_probed(target.pid)
    assert not is_probed(before.pid) and not is_probed(after.pid)
    # memtrace times two probes in its own code, and removes them in the background.
    wait_until(lambda: not is_probed(tracer.pid))
    tracer.finish(signal.SIGINT)
    assert not is_probed(target.pid)


def test_without_follow_and_scan_a_debugger_can_attach(lab):
    run = lab.launch(fixture("heap", "server"), "--no-follow", "--no-scan")
    pid = run.wait_for_tracing()
    run.expect("ready")
    assert status_field(pid, "TracerPid") == "0"
    run.step()
    process = run.finish().dump.process
    assert (process["from_start"], process["heap"]["allocations"]) == (True, 2)
    assert process["ended"] == {"code": 0}


def test_a_busy_target_survives_attach_and_detach_cycles(lab):
    target = lab.start_ready(restless())
    for cycle in range(20):
        if cycle % 10 == 8:
            lab.attach(target.pid).finish(signal.SIGKILL)
        else:
            assert lab.attach(target.pid).finish(signal.SIGINT).dump.findings == []
        target.step()
    wait_until(lambda: not is_probed(target.pid))
    assert target.finish().output == "intact\n"
