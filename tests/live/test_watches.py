"""--watch and --on-match."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from harness import (
    MEMTRACE,
    PATIENCE,
    fixture,
    is_probed,
    line_of,
    read_line,
    status_field,
    thread_ids,
    wait_until,
)

pytestmark = pytest.mark.sources

WORKER = fixture("annotated", "worker")


def matches(lab, command, *watches, flags=()):
    options = [part for watch in watches for part in ("--watch", watch)]
    report = lab.trace(command, *options, *flags, stdin=b"\n").report
    return [json.loads(line) for line in report.splitlines() if line.startswith("{")]


def read_to_stop(tracer):
    """Returns the match, and the thread that memtrace names."""
    lines = [""]
    while "gdb -p" not in lines[-1]:
        lines.append(read_line(tracer.stderr))
        assert lines[-1], "".join(lines)
    return json.loads(lines[-2]), int(re.search(r"gdb -p (\d+)", lines[-1])[1])


def backtrace(tid):
    command = [
        "gdb",
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-p",
        str(tid),
        "-ex",
        "bt",
    ]
    output = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout
    return [line for line in output.splitlines() if line.startswith("#")]


@pytest.mark.parametrize(
    "watch, sizes",
    [
        ("alloc size=1003", [1003]),
        ("alloc size >= 1007 size<1009", [1007, 1008]),
        ("close function=release size!=1000 size<=1002", [1001, 1002]),
        ("CLOSE function='rel*se' size>0.9845K", [1009]),
        ("close function=rel", []),
        ("close function!=release size>=1000", []),
        ("alloc origin=*", []),
        ("leak", [333]),
    ],
)
def test_conditions_on_plain_malloc(lab, watch, sizes):
    assert [match["size"] for match in matches(lab, WORKER, watch)] == sizes


def test_a_program_without_the_header(lab):
    plain = fixture("bad_frees", "twice")
    run = lab.launch(plain, "--watch", "finding").finish()
    (match,) = [json.loads(line) for line in run.report.splitlines() if line.startswith("{")]
    assert (match["kind"], match["block_id"]) == ("double_free", run.dump.findings[0]["block_id"])


def test_each_event_fires_once_with_its_stack(lab):
    found = matches(
        lab,
        fixture("tensors"),
        "alloc origin=layers[3].*",
        "alloc pool=tens* id>4",
        "adapt size>200K origin=compact*",
        "finding scope=model",
    )
    assert [(match["event"], match["block_id"]) for match in found] == [
        ("alloc", 5),
        ("adapt", 2),
        ("finding", 5),
    ]
    assert [frame["function"] for frame in found[0]["stack"][:2]] == ["load_model", "main"]
    assert (found[1]["what"], found[1]["to"]) == ("to_float32", "compact.weight")

    (tagged,) = matches(lab, fixture("tensors"), "alloc origin=layers[3].* type=Array{Float64,2}")
    assert tagged["origin"] == "layers[3].weight"


def test_an_escape_is_a_leak_but_libcs_buffers_are_not(lab):
    (match,) = matches(lab, fixture("annotated", "scopes"), "leak")
    assert (match["kind"], match["origin"]) == ("escaped", "cache.entry")


def test_a_command_gets_the_line_on_stdin_only(lab):
    hook = 'run:cat >> matches; echo "$#" >> arguments; exit 3'
    run = lab.trace(fixture("annotated", "tags"), "--watch", "adapt size=4K", "--on-match", hook)
    lines = (lab.folder / "matches").read_text().splitlines()
    assert [json.loads(line)["what"] for line in lines] == ["upload"] * 3
    assert (lab.folder / "arguments").read_text() == "0\n" * 3
    assert "failed 3 times; the last one ended with status 3" in run.report


@pytest.mark.sources("uprobes")
def test_a_command_runs_as_whoever_ran_sudo(lab):
    lab.folder.chmod(0o777)
    lab.environment.update(SUDO_UID="65534", SUDO_GID="65534")
    lab.trace(
        fixture("tensors"), "--user", "root", "--watch", "finding", "--on-match", "run:id -u > who"
    )
    assert (lab.folder / "who").read_text() == "65534\n"


def test_stop_lands_gdb_in_the_closing_call(lab):
    (finding,) = lab.trace(fixture("tensors")).dump.findings
    watch = f"close id={finding['block_id']}"
    tracer = lab.launch(fixture("tensors"), "--watch", watch, "--on-match", "stop")
    match, tid = read_to_stop(tracer)
    frames = backtrace(tid)
    assert "memtrace_" in frames[0] and "close_model" in frames[1]
    assert frames[1].endswith(f"tensors.c:{match['stack'][0]['line']}")
    assert (match["origin"], tracer.dump.process["pools"]["tensors"]["frees"]) == (
        "layers[3].weight",
        4,
    )
    os.kill(tid, signal.SIGCONT)
    assert (tracer.finish().returncode, tracer.output) == (0, "0\n")


@pytest.mark.kernel
@pytest.mark.parametrize("attached", [False, True])
def test_stop_holds_a_thread_that_blocks_every_signal(lab, attached):
    flags = ("--watch", "close size=1004", "--on-match", "stop")
    if attached:
        target = lab.start_ready(WORKER)
        tracer = lab.attach(target.pid, *flags)
    else:
        target = tracer = lab.launch(WORKER, *flags)
    target.stdin.write(b"\n")
    match, tid = read_to_stop(tracer)
    pid = match["pid"]
    wait_until(lambda: status_field(pid, "State") == status_field(tid, "State") == "T")
    assert tid != pid and status_field(tid, "TracerPid") == "0" and not is_probed(pid)
    assert tracer.dump.total("frees", line=("annotated.c", "sizes")) == 5
    os.kill(pid, signal.SIGCONT)
    assert target.finish().returncode == 0 and target.output.endswith("done\n")


def schedule(pid, policy):
    for tid in thread_ids(pid):
        os.sched_setscheduler(tid, policy, os.sched_param(0))


@pytest.mark.kernel
@pytest.mark.native
def test_a_stop_that_never_matched_leaves_the_target_running(lab):
    """memtrace takes the processor from threads that are about to hold themselves with SIGSTOP."""
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    target = lab.start_ready([*one_cpu, *fixture("annotated", "crowd")])
    flags = ("--watch", "alloc size>1G", "--on-match", "stop", "-p", target.pid)
    for _ in range(12):
        tracer = lab.start([*one_cpu, MEMTRACE, "-o", "dump.json", *flags])
        tracer.wait_for_tracing()
        # Only now, since threads that get no turn cannot be stopped for a splice.
        schedule(target.pid, os.SCHED_IDLE)
        time.sleep(0.05)
        tracer.send_signal(signal.SIGINT)
        time.sleep(0.1)
        # Other tests must not starve the threads for as long as memtrace waits.
        schedule(target.pid, os.SCHED_OTHER)
        assert tracer.finish().returncode == 0 and "kill -CONT" not in tracer.report
        target.step()
        assert status_field(target.pid, "State") != "T"


@pytest.mark.parametrize("watch, marker", [("close", "releases"), ("alloc", "sizes")])
def test_gdb_shows_a_plain_call(lab, watch, marker):
    tracer = lab.launch(WORKER, "--watch", f"{watch} size=1004", "--on-match", "stop")
    tracer.stdin.write(b"\n")
    place = f"annotated.c:{line_of('annotated.c', marker)}"
    assert any(frame.endswith(place) for frame in backtrace(read_to_stop(tracer)[1])[:2])
    assert tracer.finish(signal.SIGTERM).returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "watch, column, advice",
    [
        ("", 1, "expected alloc"),
        (" free id=1", 2, "expected alloc"),
        ("alloc sise>1", 7, "expected id, size"),
        ("alloc size 5", 12, "expected =, !="),
        ("alloc size>5X", 12, "size"),
        ("close id=-1", 10, "a block's number"),
        ("alloc origin>a", 13, "expected = or !="),
        ("alloc origin=", 14, "expected a value"),
        ("alloc type='é' scope=\"a b", 22, "not closed"),
        ("alloc type=unsigned int", 21, "in quotes"),
    ],
)
def test_a_bad_watch_is_refused_with_its_position(desk, watch, column, advice):
    message = desk.refuse("--watch", watch, "--", "touch", "ran")
    assert f"column {column}: " in message and advice in message.split("column")[1]
    assert not (desk.folder / "ran").exists()


@pytest.mark.parametrize(
    "flags, advice",
    [
        ("--on-match stop", "add a --watch"),
        ("--watch leak --on-match halt", "use log, stop or run:"),
        ("--watch leak --on-match run:", "has no command"),
        ("--watch leak --on-match log --on-match stop", "choose one"),
        ("--watch=close\tid=1 --sample", "leave out --sample"),
    ],
)
def test_bad_actions(desk, flags, advice):
    assert advice in desk.refuse(*flags.split(" "), "--", "true")
