"""The text report."""

import os
import pty
import re
import shutil
import signal

import pytest
from harness import FIXTURES, ROOT, fixture, line_of


def entries(report, heading="LIVE AT EXIT"):
    """The first line of each entry in a section."""
    section = report.split(heading)[1].split("\n\n")[0].splitlines()[1:]
    return [line.strip() for line in section if re.match(r" {0,11}\d", line)]


def test_one_leak_by_128_paths_is_one_entry(lab):
    run = lab.trace(fixture("folding", "many_paths"))
    assert len(run.dump.sites("xmalloc")) == 128
    first = entries(run.report)[0]
    assert first.startswith("1.2 MiB  the_leak  ")
    assert f"folding.cc:{line_of('folding.cc', 'the leak')}" in first
    assert "128 blocks, 128 stacks" in first
    assert "| keep(xmalloc(10000));" in run.report
    assert re.search(r"via xmalloc, largest stack from branch \S+ <- many_paths ", run.report)
    lines = run.report.splitlines()
    assert lines[0].startswith("memtrace: tracing") and lines[1].startswith("Coverage: ")
    assert len(lines[1:]) <= 24


@pytest.mark.parametrize("build", ["folding", "folding-clang"])
def test_standard_library_and_templates_are_folded(lab, build):
    report = lab.trace(fixture(build, "containers"), "--no-scan").report
    listed = "\n".join(entries(report))
    assert re.search(
        rf"64.0 KiB  shop::Cart::add  \S*:{line_of('folding.cc', 'push_back')} ", listed
    )
    assert re.search(rf"shop::remember  \S*:{line_of('folding.cc', 'string')} ", listed)
    assert "std::" not in listed and "operator new" not in listed


def test_unfold_shows_each_stack_in_full(lab):
    report = lab.trace(fixture("folding", "many_paths"), "--unfold", "--top", "200").report
    assert sum(" xmalloc " in entry for entry in entries(report)) == 128
    assert "branch(int)" in report and "_start" in report


def test_fold_adds_a_wrapper(lab):
    command = fixture("folding", "many_paths")
    assert "500 B  pool_take" in lab.trace(command).report
    assert "500 B  many_paths" in lab.trace(command, "--fold", "pool_*").report


@pytest.mark.parametrize(
    "key, heading, marker",
    [
        ("live", "LIVE AT EXIT", "late"),
        ("peak", "PEAK", "tall"),
        ("allocated", "BYTES ALLOCATED", "tall"),
        ("count", "ALLOCATIONS", "temporary"),
        ("temporary", "TEMPORARY BLOCKS", "temporary"),
    ],
)
def test_sort(lab, key, heading, marker):
    report = lab.trace(fixture("heap", "spike"), "--sort", key, "--top", "1").report
    assert f"heap.c:{line_of('heap.c', marker)} " in entries(report, heading)[0]


@pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
def test_colour_only_on_a_terminal(lab, no_color, coloured):
    lab.environment.update(TERM="xterm", NO_COLOR=no_color)
    assert "\033" not in lab.trace(fixture("heap", "spike")).report
    ours, theirs = pty.openpty()
    lab.trace(fixture("heap", "spike"), stderr=theirs)
    screen = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert (b"\033[" in screen) == coloured


def test_missing_data_never_reads_as_no_leaks(lab):
    lab.run("strip", "-o", "bare", FIXTURES / "heap-static")
    run = lab.trace(["./bare", "spike"])
    assert run.dump.process["allocators"] == []
    assert "no known allocator" in run.report and "LIVE AT EXIT  unknown" in run.report

    idle = lab.start_ready(fixture("heap", "server"))
    assert "LIVE NOW  unknown" in lab.attach(idle.pid).finish(signal.SIGINT).report


def test_names_from_the_target_stay_text(lab):
    name = os.fsdecode(b'a\x1b[2J\xff"\\\n\xc3\xa9')
    shutil.copy(FIXTURES / "heap", lab.folder / name)
    run = lab.memtrace("--", f"./{name}", "spike").finish()
    assert "\033" not in run.report and 'a\\x1b[2J\\xff"\\\\x0aé' in run.report
    (path,) = lab.folder.glob("memtrace.*.json")
    assert re.fullmatch(r"memtrace\.[\w]+\.\d+\.json", path.name, re.ASCII)
    assert lab.dump(path.name).process["comm"] == 'a\x1b[2J\ufffd"\\\né'


def test_source_is_shown_only_as_far_as_it_is_true_and_allowed(lab):
    source = lab.folder / "leaky.c"
    shutil.copy(ROOT / "docs/examples/leaky.c", source)
    lab.run("sed", "-i", "s/10000/100/", source)
    lab.run("cc", "-g", "-o", "leaky", source)
    text = "| struct request *request = malloc"
    assert text in lab.trace(["./leaky"], "--user", "nobody").report

    os.utime(source, (2**32, 2**32))
    assert "[the file is newer than the program]" in lab.trace(["./leaky"]).report

    source.chmod(0o640)
    report = lab.trace(["./leaky"], "--user", "nobody").report
    assert "leaky.c:13" in report and text not in report
