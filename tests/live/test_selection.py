"""--all, --comm and --cgroup, each in a pid namespace of its own."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import fixture, is_probed, read_line, wait_until

LEAK = ("citizen.c", "session")
GO_PROGRAM = r"""package main
import "os"
func main() { os.Stdout.WriteString("ready\n"); os.Stdin.Read(make([]byte, 1)) }
"""


def leaker(host):
    return host.start_ready(fixture("citizen", "leaks", 1000))


def conclude(tracer):
    tracer.finish(signal.SIGINT)
    assert tracer.returncode == 0, tracer.report
    return tracer.dump


def wait_for_leak(tracer, *targets):
    """Until a dump has the leak in each of them."""

    def is_seen():
        tracer.send_signal(signal.SIGUSR1)
        dump = tracer.lab.dump(tracer.wait_for_log(r"wrote (\S+)")[1])
        seen = {each["pid"] for each in dump.processes if dump.sites(line=LEAK, process=each)}
        return seen >= {target.inner_pid for target in targets}

    wait_until(is_seen)


@pytest.mark.kernel
def test_all_takes_present_and_future_processes_and_nothing_outside(lab, host):
    outside = lab.start_ready(fixture("citizen", "leaks", 1000))
    early = leaker(host)
    tracer = host.select("--all", "--max-overhead", 90)
    late = leaker(host)
    wait_for_leak(tracer, early, late)
    itself = tracer.inner_pid
    assert not is_probed(outside.pid) and not is_probed(host.entry[2])
    dump = conclude(tracer)
    assert {each["pid"] for each in dump.document["skipped"]} == {1, itself}
    assert not {1, itself} & {each["pid"] for each in dump.processes}
    assert "forget_session" in tracer.report and "pid 1 is never probed" in tracer.report
    assert not dump.findings and not is_probed(early.outer_pid)


def test_comm_follows_a_name_through_exec_and_renaming(host):
    other = host.start_ready(fixture("citizen", "ordinary", 1))
    tracer = host.select("--comm", "leaker", "--comm", "absent")
    assert "tracing 0 processes" in tracer.log
    target = host.start(["sh", "-c", 'read -r _; exec "$@"', "sh", *fixture("citizen", "leaks", 9)])
    target.stdin.write(b"\n")
    wait_for_leak(tracer, target)
    assert not is_probed(other.outer_pid)
    assert [each["comm"] for each in conclude(tracer).processes] == ["leaker"]


def test_a_long_name_matches_what_the_kernel_keeps_of_it(host):
    shutil.copy("/bin/cat", host.folder / "a-name-of-many-letters")
    target = host.start(["./a-name-of-many-letters"])
    tracer = host.select("--comm", "a-name-of-many-letters")
    wait_until(lambda: is_probed(target.outer_pid))
    assert conclude(tracer).process["comm"] == "a-name-of-many-"


def test_a_process_that_execs_out_of_the_selection_is_let_go(host):
    target = host.start_ready(["bash", "-c", "echo ready; read -r _; exec sed -u s/^/done/"])
    tracer = host.select("--comm", "bash")
    assert is_probed(target.outer_pid)
    target.stdin.write(b"\n")
    target.step()
    assert conclude(tracer).process["ended"] == {"exec": True}


@pytest.mark.kernel
def test_cgroup_takes_its_members_and_names_their_unit(host, cgroup):
    member = host.start_ready(cgroup.holding(fixture("citizen", "leaks", 1000)))
    stranger, mover = leaker(host), leaker(host)
    tracer = host.select("--cgroup", cgroup.folder, "--max-overhead", 90)
    (cgroup.folder / "cgroup.procs").write_text(str(mover.outer_pid))
    wait_for_leak(tracer, member, mover)
    assert not is_probed(stranger.outer_pid)
    dump = conclude(tracer)
    assert [each["unit"] for each in dump.processes] == [cgroup.folder.name] * 2
    assert f" in {cgroup.folder.name}" in tracer.report


def test_each_skipped_process_is_listed_with_its_reason(host):
    (host.folder / "main.go").write_text(GO_PROGRAM)
    host.run("env", f"GOCACHE={host.folder}/cache", "go", "build", "-o", "gopher", "main.go")
    host.start_ready(["./gopher"])
    host.start_ready(fixture("citizen", "busy"))
    tracer = host.select("--all")
    tracer.wait_for_log("no longer traced")
    reasons = {each["comm"]: each["reason"] for each in conclude(tracer).document["skipped"]}
    assert "over the limit of 10%" in reasons["citizen"] and "is a Go program" in reasons["gopher"]
    assert re.search(r"SKIPPED.*citizen \(pid \d+\): no longer traced", tracer.report, re.S)
    assert "over the limit of 10%" in host.read("report", "dump.json").output


def test_top_with_no_target_watches_everything(host):
    leaker(host)
    top = host.memtrace("top", "--refresh", "250ms", "-o", "dump.json")
    while "forget_session" not in (line := read_line(top.stdout)):
        assert line
    assert conclude(top).sites(line=LEAK)


def test_brief_processes_leave_nothing_behind(host):
    parent = host.start_ready(fixture("citizen", "brief", 120, 20, 1000))
    # How many are caught in time depends on the machine, and on other tracers' use of the kernel.
    for batches in (1, 4):
        tracer = host.select("--all")
        descriptors = Path(f"/proc/{tracer.outer_pid}/fd")
        level = len(os.listdir(descriptors))
        for _ in range(batches):
            parent.step()
        wait_until(lambda folder=descriptors, most=level: len(os.listdir(folder)) <= most)
        dump = conclude(tracer)
        if "left out" in tracer.report:
            break
    assert sum(each["ended"] is not None for each in dump.processes) == 64
    assert "the 16 latest and the 48 largest are kept" in tracer.report and not dump.findings


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--all", "-p", "1"], "more than one target"),
        (["--all", "--comm", "x"], "more than one target"),
        (["--comm", "x", "--", "true"], "more than one target"),
        (["--comm", ""], "no process's name"),
        (["--cgroup", "no/such"], "there is no cgroup 'no/such'"),
        (["--all", "--watch", "alloc", "--on-match", "stop"], "could stop any process"),
        (["--all", "--user", "nobody"], "launched command"),
    ],
)
def test_bad_selections(host, flags, cause):
    assert cause in host.refuse(*flags)
