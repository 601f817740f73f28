"""The programs of a tree that are judged, and what the report says first."""

import re
import shutil
import signal

import pytest
from harness import FIXTURES, fixture, line_of, read_line

pytestmark = pytest.mark.sources("nobody")
GATE = ["--fail-on", "leak,finding"]


def lay_out(lab):
    """A clean program, one that leaks, and a helper whose allocator cannot be seen."""
    (lab.folder / "build").mkdir()
    for name in ("clean", "leaky"):
        shutil.copy(FIXTURES / "requests", lab.folder / "build" / name)
    lab.run("strip", "-o", "build/helper", FIXTURES / "leaks-musl-static")


def script(*names):
    lines = dict(
        clean="build/clean first_blocks",
        leaky="build/leaky ignored_by_header",
        helper="build/helper nothing || true",
        expr="expr 1 + 1",
    )
    return ["sh", "-c", "; ".join(lines[name] for name in names) + "; exit"]


def programs_of(dump):
    return [each["executable"].rsplit("/")[-1] for each in dump.processes]


@pytest.mark.sources("auto", "nobody")
def test_only_the_chosen_programs_are_traced(lab):
    lay_out(lab)
    run = lab.trace(script("expr", "leaky", "helper", "clean"), *GATE, "--only", "clean")
    assert programs_of(run.dump) == ["clean"]
    assert "NOT CHOSEN  build/leaky, build/helper, dash, expr" in run.report


@pytest.mark.sources("auto", "nobody")
def test_the_children_of_an_attached_process_that_is_left_out_are_taken(lab):
    target = lab.start_ready(["sh", "-c", '"$0" "$1"; exit', *fixture("requests", "outlives")])
    tracer = lab.attach(target.pid, "--only", "requests")
    target.step()
    assert tracer.finish(signal.SIGINT).returncode == 0
    assert programs_of(tracer.dump) == ["requests"] and tracer.dump.total("live_bytes", "outlives")


def test_a_pattern_is_a_name_or_a_path(lab):
    lay_out(lab)
    lab.trace(script("expr", "leaky", "clean"))
    for pattern in ["cl*", "build/clean", "./build/c?ean", f"{lab.folder}/build/clean", "*/clean"]:
        lab.read("report", "dump.json", *GATE, "--only", pattern)
    lab.read("report", "dump.json", *GATE, "--only", "build/", "--skip", "leaky")
    lab.read("report", "dump.json", *GATE, "--only", "clean", "--only", "leaky", status=23)


def test_what_matches_nothing_is_no_pass(lab):
    lay_out(lab)
    run = lab.trace(script("clean"), *GATE, "--only", "test_*", status=24)
    sentence = "--only 'test_*' has matched no program; the others were build/clean, dash"
    assert run.report.split("memtrace: wrote")[0].count(sentence) == 1
    lab.read("report", "dump.json", *GATE, status=24)
    lab.trace(script("clean"))
    for flags in (["--only", "absent"], ["--skip", "*"], [*GATE, "--function", "absent"]):
        lab.read("report", "dump.json", *flags, status=24)
    lab.read("diff", "dump.json", "dump.json", "--only", "absent", status=24)


def test_the_option_that_leaves_the_system_out_is_given(lab):
    lay_out(lab)
    report = lab.trace(script("expr", "clean"), *GATE, status=23).report
    assert "To judge just your own, add --only 'build/*'" in report.splitlines()[2]
    lab.read("report", "dump.json", *GATE, "--only", "build/*")
    assert "add --only" not in lab.trace(script("expr", "leaky"), *GATE, status=23).report


def test_a_helper_that_cannot_be_seen_is_named_with_its_option(lab):
    lay_out(lab)
    report = lab.trace(script("helper", "clean"), *GATE, "--only", "build/*", status=24).report
    assert "  in helper (pid " in report and "add --skip 'helper'" in report
    lab.read("report", "dump.json", *GATE, "--skip", "helper")


def test_one_leak_in_many_processes_is_one_entry_and_comes_first(lab):
    lay_out(lab)
    lab.trace(script("expr", *["clean"] * 4, *["leaky"] * 3))
    report = lab.read("report", "dump.json", *GATE, status=23).output
    place = f"requests.c:{line_of('requests.c', 'after ignored')}"
    first = report.splitlines()[:7]
    assert first[0].startswith("FAILED  --fail-on leak holds")
    assert (
        first[1].startswith("   1.5 KiB  ignored_by_header") and f"{place}  (3 blocks" in first[1]
    )
    assert "build/leaky ignored_by_header" in first[4] and "2 more processes" in first[5]
    assert report.count(f"{place}  (3 blocks") == 1
    assert re.search(r"lost  findings (.*\n)+ +500 B +0 .* leaky", report)


def test_limits_and_possible_leaks(lab):
    lab.trace(fixture("requests", "ignored_by_header"))
    lab.read("report", "dump.json", "--fail-on", "leak=500")
    lab.read("report", "dump.json", "--fail-on", "leak=499", status=23)
    lab.trace(fixture("requests", "points_inside"), "--fail-on", "leak")
    report = lab.read("report", "dump.json", "--fail-on", "possible", status=23).output
    assert "80 B lost or possibly lost" in report and "(1 block, possibly lost" in report


def test_quiet_prints_only_the_failure(lab):
    assert lab.trace(fixture("requests", "ignored"), "-q", *GATE).report == ""
    assert lab.read("report", "dump.json", "-q", *GATE).output == ""
    report = lab.trace(fixture("requests", "disabled"), "-q", *GATE, status=23).report
    assert report.startswith("FAILED") and "lose_in_thread" in report and "PEAK" not in report


@pytest.mark.sources("auto", "nobody")
def test_no_wait_ends_with_the_command_and_leaves_its_children(lab):
    command = ["sh", "-c", "exec 3<&0; cat <&3 & read -r _ <fifo; exit 7"]
    lab.run("mkfifo", "-m", "666", "fifo")
    tracer = lab.launch(command, "--no-wait")
    tracer.stdin.write(b"before\n")
    tracer.expect("before")
    (lab.folder / "fifo").write_text("\n")
    assert tracer.wait() == 7
    tracer.stdin.write(b"after\n")
    tracer.expect("after")


def test_the_children_that_are_waited_for_are_named(lab):
    tracer = lab.launch(["sh", "-c", "exec 3<&0; cat <&3 &"], "--skip", "cat")
    tracer.wait_for_tracing()
    assert re.search(r"waiting for cat \(pid \d+\).*--no-wait", read_line(tracer.stderr))
    assert tracer.finish(signal.SIGINT).returncode == 0


@pytest.mark.parametrize("flag", ["-fsanitize=address", "-llsan"])
def test_a_skipped_program_with_a_sanitizer_runs_as_it_does_alone(lab, flag):
    (lab.folder / "checked.c").write_text("#include <stdlib.h>\nint main() { free(malloc(1)); }")
    lab.run("cc", "-o", "checked", "checked.c", flag)
    assert lab.trace(["sh", "-c", "./checked; echo $?"], "--skip", "checked").output == "0\n"
