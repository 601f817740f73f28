"""memtrace's own memory: at the limit it stops recording, and still writes what it knows."""

import re
import signal

import pytest
from harness import MEMTRACE, fixture, is_probed, read_line, status_field, wait_until
from serving import Server

MEBIBYTE = 1 << 20

pytestmark = pytest.mark.skipif(
    "sanitized" in str(MEMTRACE), reason="a sanitizer's own memory does not fit these limits"
)


def fill(run, data_left=None):
    """Lets the target allocate until memtrace has given up. Returns memtrace's peak.

    With `data_left`, the kernel gives memtrace only that many more bytes.
    """
    pid = run.wait_for_tracing()
    run.expect("ready")
    if data_left:
        limit = (int(status_field(run.pid, "VmData")) << 10) + data_left
        run.lab.run("prlimit", "--pid", run.pid, f"--data={limit}")
    run.step()
    run.said = ""
    while "wrote dump.json" not in run.said:
        run.said += (line := read_line(run.stderr))
        assert line, run.said
    wait_until(lambda: not is_probed(pid))
    return int(status_field(run.pid, "VmHWM")) << 10


@pytest.mark.parametrize("scenario, count", [("blocks", 1_000_000), ("stacks", 100_000)])
def test_recording_stops_before_the_limit(lab, scenario, count):
    run = lab.launch(fixture("hoard", scenario, count), "--max-memory", "48M", "--fail-on", "leak")
    assert fill(run) <= 48 * MEBIBYTE
    assert "recording has stopped: memtrace reached its limit of 48.0 MiB" in run.said
    assert run.finish().returncode == 24
    process = run.dump.process
    assert process["let_go"] and process["ended"] == {"code": 0}
    assert 1000 < run.dump.total("live_blocks", "add_block") < count
    assert "raise --max-memory" in process["notes"][0]


def test_a_refused_allocation_ends_the_recording_and_not_memtrace(lab):
    run = lab.launch(fixture("hoard", "stacks", 200_000), "--ring-size", "1M")
    fill(run, data_left=40 * MEBIBYTE)
    assert "recording has stopped: the system refused memtrace more memory" in run.said
    assert run.finish().returncode == 0
    assert 1000 < run.dump.total("live_blocks", "add_block") < 200_000


def test_the_default_follows_the_cgroup(lab, cgroup):
    cgroup.limit(128 * MEBIBYTE)
    command = [MEMTRACE, "-o", "dump.json", "--", *fixture("hoard", "stacks", 150_000)]
    run = lab.start(cgroup.holding(command))
    assert fill(run) <= 64 * MEBIBYTE
    assert re.search(r"reached its limit of 6\d\.\d MiB", run.said)
    assert run.finish().returncode == 0


def test_a_scan_that_does_not_fit_is_given_up_alone(lab):
    run = lab.launch(fixture("paused", "points_everywhere", 128), "--max-memory", "64M", "--scan")
    run.expect("ready")
    run.step()
    run.send_signal(signal.SIGUSR1)
    while "wrote" not in (line := read_line(run.stderr)):
        assert line
    process = lab.dump("dump.1.json").process
    assert process["notes"] == [
        "not scanned: that needs more memory than memtrace may use; its --max-memory is 64.0 MiB"
    ]
    assert run.finish().dump.process["ended"] == {"code": 0}
    assert "recording has stopped" not in run.report


def test_streams_are_refused_before_they_end_the_recording(lab):
    flags = ["--max-memory", "128M", "--ring-size", "1M", "--listen", "127.0.0.1:0"]
    run = lab.launch(fixture("hoard", "stacks", 20_000), *flags)
    server = Server.announced_by(run)
    run.expect("ready")
    run.step()
    answers = [server.request("/events") for _ in range(16)]
    assert answers[0].status == 200 and answers[-1].status == 503
    assert b"too near its memory limit" in answers[-1].read()
    assert int(status_field(run.pid, "VmHWM")) << 10 <= 128 * MEBIBYTE
    assert run.finish().dump.total("live_blocks", "add_block") == 20_000
    assert "recording has stopped" not in run.report


def test_the_daemon_writes_its_dumps_and_starts_afresh(host):
    hoarder = host.start_ready(fixture("citizen", "leaks", 8000))
    flags = ["--interval", "100ms", "--min-growth", "256K", "--window", "2s"]
    daemon = host.daemon(*flags, "--max-memory", "256M")
    daemon.wait_for_log("tracing it")
    wait_until(lambda: is_probed(hoarder.outer_pid))
    # With no room for its reserve to grow, the next new site spends the budget.
    host.run("prlimit", "--pid", daemon.outer_pid, "--data=20000000:")
    daemon.wait_for_log("memory has run out, so nothing is traced for 2")
    assert "wrote" in daemon.log and len(host.dumps()) == 1
    host.run("prlimit", "--pid", daemon.outer_pid, "--data=unlimited:")
    second = host.start_ready(fixture("citizen", "leaks", 8000))
    daemon.wait_for_log(rf"\(pid {second.inner_pid}.* grows by")


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--max-memory", "10M"], "less than memtrace needs; give 48.0 MiB or more"),
        (["--max-memory", "lots"], "--max-memory: "),
        (["--max-memory", "64M", "--ring-size", "32M"], "give a smaller ring, or 96.0 MiB or more"),
        (["--max-pause", "0"], "--max-pause 0 is too short"),
    ],
)
def test_a_limit_that_cannot_work_is_refused(desk, flags, message):
    assert message in desk.refuse(*flags, "--", "true")
