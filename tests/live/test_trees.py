"""Processes that fork, exec and lose threads."""

import os
import pty
import select
import signal
from pathlib import Path

import pytest
from harness import MEMTRACE, PATIENCE, fixture, is_probed, status_field, wait_until

pytestmark = pytest.mark.sources


def follow(lab, scenario):
    dump = lab.trace(fixture("tree", scenario), "--follow").dump
    assert dump.findings == []
    for process in dump.processes:
        assert process["from_start"] and process["notes"] == []
        assert process["dropped_events"] == process["untracked_frees"] == 0
    return dump


@pytest.mark.essential
@pytest.mark.kernel
def test_a_forked_child_inherits_blocks_and_may_free_them(lab, links):
    dump = follow(lab, "forks")
    parent, child = dump.processes
    assert child["parent_pid"] == parent["pid"] and child["command"] == parent["command"]
    assert (parent["heap"]["allocations"], parent["heap"]["live_bytes"]) == (3, 3120)
    assert (child["heap"]["allocations"], child["heap"]["frees"]) == (1, 1)
    assert dump.total("live_bytes", "inherited", process=child) == 20
    assert dump.document["peak_bytes"] == 120 + 4020


@pytest.mark.parametrize("scenario", ["spawns", "vforks"])
@pytest.mark.kernel
def test_a_spawned_program_is_traced_from_its_start(lab, links, scenario):
    parent, child = follow(lab, scenario).processes
    assert (child["command"][1], child["heap"]["live_bytes"]) == ("leak", 4000)
    assert child["parent_pid"] == parent["pid"] and child["ended"] == {"code": 0}
    assert parent["heap"]["allocations"] == (2 if scenario == "vforks" else 0)


@pytest.mark.parametrize("scenario", ["forks", "vforks"])
def test_no_follow_leaves_children_out(lab, links, scenario):
    dump = lab.trace(fixture("tree", scenario), "--no-follow").dump
    assert dump.sites("leak") == dump.findings == []
    assert dump.process["heap"]["allocations"] == (2 if scenario == "vforks" else 3)


@pytest.mark.kernel
def test_exec_from_another_thread(lab, links):
    before, after = follow(lab, "thread_execs").processes
    assert before["pid"] == after["pid"] and before["ended"] == {"exec": True}
    assert (after["heap"]["allocations"], after["heap"]["live_bytes"]) == (1, 4000)


@pytest.mark.kernel
def test_threads_that_outlive_their_leader(lab, links):
    dump = follow(lab, "leader_exits")
    assert dump.total("allocations", "churn") == dump.total("frees", "churn") == 20000
    assert dump.total("live_bytes", "leak") == 8000
    assert all(site["stack_complete"] for site in dump.sites("leak"))


@pytest.mark.parametrize("attach_first", [True, False])
def test_attached_to_threads_that_outlive_their_leader(lab, attach_first):
    target = lab.start_ready(fixture("tree", "leader_exits_when_told"))
    tracer = attach_first and lab.attach(target.pid)
    target.stdin.write(b"\n")
    wait_until(lambda: status_field(target.pid, "State") == "Z")
    tracer = tracer or lab.attach(target.pid)
    tracer.catch_up()
    target.step()
    process = tracer.finish(signal.SIGINT).dump.process
    assert tracer.dump.total("live_bytes", "leak") == 4000
    # Only probes hang on one thread.
    has_gap = attach_first and lab.source != "nobody"
    assert any("may have been missed" in note for note in process["notes"]) == has_gap


def test_a_daemon_is_traced_to_its_end(lab):
    dump = follow(lab, "daemonizes")
    assert dump.total("live_bytes", "leak", process=dump.processes[-1]) == 4000


@pytest.mark.sources("uprobes", "gate")
def test_a_pid_that_is_used_twice(lab):
    command = [
        MEMTRACE,
        "-o",
        "dump.json",
        *lab.via,
        "--follow",
        "--",
        *fixture("tree", "reuses_a_pid"),
    ]
    run = lab.start(["unshare", "-pf", "--mount-proc", *command]).finish()
    dump = run.dump
    assert [
        (child["pid"], dump.total("live_bytes", "inherited", process=child))
        for child in dump.processes[1:]
    ] == [(5000, 1000), (5000, 2000)]


def test_a_child_of_an_attached_process_is_followed_late(lab, links):
    target = lab.start_ready(fixture("tree", "forks_when_told"))
    stranger = lab.start_ready(fixture("tree", "forks_when_told"))
    tracer = lab.attach(target.pid, "--follow")
    target.step()
    stranger.step()
    tracer.catch_up()
    assert not any(is_probed(pid) for pid in (stranger.pid, *stranger.children()))
    target.finish(stdin=b"\n")
    parent, child = tracer.finish().dump.processes
    assert (child["from_start"], child["parent_pid"]) == (False, parent["pid"])
    assert child["heap"]["live_bytes"] == 4000


@pytest.mark.kernel
def test_several_pids(lab, links):
    targets = [lab.start_ready(fixture("heap", "server")) for _ in range(3)]
    tracer = lab.attach(f"{targets[0].pid},{targets[1].pid},{targets[0].pid}")
    for target in (targets[0], targets[1], targets[1], targets[2]):
        target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert [process["heap"]["live_bytes"] for process in dump.processes] == [1000, 2000]
    assert "PROCESSES  2 programs; together their heaps peaked at 2.9 KiB" in tracer.report


def test_a_child_that_cannot_be_traced_is_named_and_left_alone(lab):
    run = lab.trace(["sh", "-c", "echo 'package a' | gofmt"], "--follow")
    assert run.output == "package a\n" and "gofmt is a Go program" in run.report


def test_a_shell_loop_is_traced_exactly(lab):
    script = f"for i in $(seq 30); do {fixture('tree')[0]} leak; done"
    run = lab.trace(["bash", "-c", script], "--follow")
    assert (run.dump.total("live_bytes", "leak"), run.dump.findings) == (30 * 4000, [])
    assert " in bash; " in run.report.splitlines()[1]


class Terminal:
    """An interactive bash with job control."""

    def __init__(self, lab):
        self.ours, theirs = pty.openpty()
        lab.environment.update(PS1="prompt> ", TERM="dumb", HISTFILE="/dev/null")
        command = ["setsid", "--ctty", "bash", "--norc", "-i"]
        self.shell = lab.start(
            command, stdin=theirs, stdout=theirs, stderr=theirs, process_group=None
        )
        os.close(theirs)

    def type(self, keys, until):
        os.write(self.ours, keys.encode())
        screen = ""
        while until not in screen:
            assert select.select([self.ours], [], [], PATIENCE)[0], screen
            screen += os.read(self.ours, 1).decode(errors="replace")


def test_ctrl_z_input_and_ctrl_c_on_a_terminal(lab):
    terminal = Terminal(lab)
    command = " ".join(fixture("behaviour", "counts_signals"))
    terminal.type(f"{MEMTRACE} -o dump.json -- {command}\n", until="ready")
    (tracer,) = terminal.shell.children()
    target = int(Path(f"/proc/{tracer}/task/{tracer}/children").read_text())
    terminal.type("\x1a", until="Stopped")
    assert status_field(target, "State") in "tT"
    terminal.type("fg\n", until="counts_signals")
    terminal.type("\n", until="done")
    terminal.type("\x03", until="wrote dump.json")
    terminal.type("\x04", until="prompt> ")
    terminal.type("echo status $?\n", until="status 1\r")
    os.close(terminal.ours)
    assert lab.dump().process["ended"] == {"code": 1}
