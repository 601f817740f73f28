"""memtrace daemon, in a pid namespace of its own."""

import os
import re
import signal
import stat
import tempfile
import time
from pathlib import Path

import pytest
from harness import FIXTURES, MEMTRACE, Dump, fixture, is_probed, line_of, wait_until

LEAK = ("citizen.c", "session")
QUICK = ("--interval", "100ms", "--window", "2s", "--min-growth", "256K")
GATE = f"LD_PRELOAD={MEMTRACE.with_name('libmemtrace-gate.so')}"


def read_dump(daemon):
    return daemon.lab.dump(daemon.wait_for_log(r"wrote (\S+)")[1])


def stop(daemon):
    daemon.finish(signal.SIGTERM)
    assert daemon.returncode == 0 and daemon.output == "", daemon.report
    return daemon.log + daemon.report


@pytest.mark.kernel
def test_it_names_the_line_of_one_slow_leak_among_fifty_processes(host):
    crowd = host.start_ready(fixture("citizen", "ordinary", 50))
    leaker = host.start_ready(fixture("citizen", "leaks", 2000))
    daemon = host.daemon("--interval", "250ms", "--window", "8s")
    found = daemon.wait_for_log(r"leaker \(pid (\d+).* grows by .* at (.*), which holds")
    assert int(found[1]) == leaker.inner_pid
    assert re.match(rf"forget_session .*citizen.c:{line_of(*LEAK)}\b", found[2])
    dump = read_dump(daemon)
    assert dump.sites(line=LEAK)[0]["growth"]["trend"] == "growing"
    wait_until(lambda: not is_probed(leaker.outer_pid))
    assert not is_probed(crowd.outer_pid) and "citizen (pid" not in stop(daemon)
    assert stat.S_IMODE(host.dumps()[0].stat().st_mode) == 0o600


@pytest.mark.essential
@pytest.mark.kernel
def test_an_oom_kill_leaves_a_dump(host, cgroup):
    leaker = host.start_ready(cgroup.holding(fixture("citizen", "leaks", 8000)))
    daemon = host.daemon(*QUICK, "--window", "10m", "--max-overhead", 100)
    daemon.wait_for_log("tracing it")
    wait_until(lambda: is_probed(leaker.outer_pid))
    time.sleep(0.5)
    cgroup.limit(96 << 20)
    leaker.stdin.write(b"\n")
    dump = read_dump(daemon)
    assert dump.process["ended"] == {"signal": signal.SIGKILL}
    assert dump.total("live_bytes", line=LEAK) > 40 << 20
    assert f"{cgroup.folder.name}) has ended: killed by SIGKILL" in stop(daemon)


def test_it_notices_shared_memory_but_not_file_pages_or_a_gates_buffer(host):
    # The temporary folder may be a tmpfs, whose pages would be shared memory.
    with tempfile.NamedTemporaryFile(dir=FIXTURES) as file:
        file.truncate(32 << 20)
        host.start_ready(fixture("shared_growth", "reads", file.name))
    host.start_ready(fixture("shared_growth", "fills", "memtrace-buffer-0"))
    mapper = host.start_ready(fixture("shared_growth", "maps"))
    daemon = host.daemon(*QUICK)
    found = daemon.wait_for_log(r"pid (\d+).* grows by .* at map_file .* of shared memory")
    assert int(found[1]) == mapper.inner_pid
    assert re.findall(r"pid (\d+)\) has grown by .* of shared memory", stop(daemon)) == [found[1]]


def test_a_gated_process_is_sampled_all_the_time(host, cgroup):
    daemon = host.daemon("--interval", "50ms", "--min-growth", "1G", "--sample=4K")
    leaker = host.start_ready(cgroup.holding(["env", GATE, *fixture("citizen", "leaks", 8000)]))

    def is_sampled():
        daemon.send_signal(signal.SIGUSR1)
        time.sleep(0.3)
        return any(Dump(path.read_text()).sites(line=LEAK) for path in host.dumps())

    wait_until(is_sampled)
    cgroup.limit(96 << 20)
    leaker.stdin.write(b"\n")
    daemon.wait_for_log("killed by SIGKILL")
    dump = read_dump(daemon)
    assert dump.process["sampler"] == "gate" and dump.total("live_bytes", line=LEAK) > 40 << 20
    stop(daemon)


def test_a_gated_leak_is_named_from_its_samples(host):
    host.start_ready(["env", GATE, *fixture("citizen", "leaks", 40000)])
    daemon = host.daemon(*QUICK, "--sample=8K")
    daemon.wait_for_log("following its samples")
    daemon.wait_for_log("grows by about .* at forget_session")
    stop(daemon)


def test_a_costly_process_is_let_go_at_the_limit(host):
    leaker = host.start_ready(fixture("citizen", "leaks", 20000))
    daemon = host.daemon(*QUICK, "--window", "10m", "--max-overhead", 0.0001, "--via", "uprobes")
    daemon.wait_for_log("over the limit")
    assert read_dump(daemon).process["let_go"]
    wait_until(lambda: not is_probed(leaker.outer_pid))
    assert "memtrace" not in Path(f"/proc/{leaker.outer_pid}/maps").read_text()
    stop(daemon)


@pytest.mark.kernel
@pytest.mark.native
def test_it_names_the_line_of_a_leaker_that_allocates_flat_out(host):
    leaker = host.start_ready(fixture("spliced", "leaks", 400000, 5))
    daemon = host.daemon("--interval", "250ms", "--window", "2s")
    daemon.wait_for_log("too busy for uprobes; sampling it")
    line = line_of("spliced.c", "leak")
    daemon.wait_for_log(rf"grows by about .* at leak_now_and_then \(spliced.c:{line}\)")
    assert read_dump(daemon).process["via"] == "gate"
    wait_until(lambda: not is_probed(leaker.outer_pid))
    stop(daemon)


def test_stopping_closes_an_open_case_and_a_scan_finds_the_lost(host):
    leaker = host.start_ready(fixture("citizen", "leaks", 20000))
    daemon = host.daemon(*QUICK, "--window", "10m", "--scan")
    daemon.wait_for_log("tracing it")
    time.sleep(1)
    stop(daemon)
    (path,) = host.dumps()
    assert Dump(path.read_text()).sites(line=LEAK)[0]["scan"]["lost"]["bytes"] >= 20000
    assert not is_probed(leaker.outer_pid)


def test_the_folder_stays_under_its_limit_and_keeps_other_files(host):
    folder = host.folder / "dumps"
    folder.mkdir()
    old = [folder / f"memtrace.old.{age}.20260101T000000Z.json" for age in (1, 2, 3)]
    for age, path in enumerate([*old, folder / "memtrace.mine.7.json"], 1):
        path.write_bytes(b" " * 400_000)
        os.utime(path, (1e9 - age,) * 2)
    host.start_ready(fixture("citizen", "leaks", 20000))
    daemon = host.daemon(*QUICK, "--window", "500ms", "--dump-limit", "1M")
    read_dump(daemon)
    assert [path.exists() for path in old] == [True, True, False]
    assert (folder / "memtrace.mine.7.json").exists()
    stop(daemon)


def test_it_follows_no_planted_link_to_its_folder(host):
    (host.folder / "precious").mkdir()
    (host.folder / "dumps").symlink_to("precious")
    os.lchown(host.folder / "dumps", 65534, 65534)
    assert "another user's symbolic link" in host.refuse("daemon", "--dump-dir", "dumps")
    assert not os.listdir(host.folder / "precious")


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--window", "1ms"], "too short"),
        (["--dump-limit", "0"], "is zero"),
        (["--min-growth", "much"], "--min-growth"),
        (["--dump-dir", "no/such/folder"], "create its folder"),
        (["nginx"], "finds its own targets"),
    ],
)
def test_bad_options(host, flags, cause):
    assert cause in host.refuse("daemon", "--dump-dir", "dumps", *flags)
