"""A target with its own pid and mount namespaces, an overlay root and its own libc."""

import re
import shutil
import signal
import subprocess

import pytest
from harness import FIXTURES, MEMTRACE, ROOT, Dump, is_probed, wait_until

ENTER = """
mount -t tmpfs none scratch && mkdir scratch/upper scratch/work &&
mount -t overlay none -o lowerdir=image,upperdir=scratch/upper,workdir=scratch/work root &&
mount -t proc none root/proc && mount --rbind /sys root/sys && mount --rbind /dev root/dev &&
cd root && pivot_root . old && exec /app/heap server
"""


def make_image(lab):
    """Everything is a copy, and the program and its source exist only inside."""
    image = lab.folder / "image"
    for folder in (
        "image/app",
        "image/proc",
        "image/sys",
        "image/dev",
        "image/old",
        "root",
        "scratch",
    ):
        (lab.folder / folder).mkdir(parents=True)
    libraries = subprocess.check_output(["ldd", MEMTRACE], text=True)
    for library in re.findall(r"(/\S+) \(", libraries):
        (image / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, image / library[1:])
    shutil.copy(MEMTRACE, image / "app")
    source = image / str(ROOT)[1:] / "tests/fixtures/heap.c"
    source.parent.mkdir(parents=True)
    original = (ROOT / "tests/fixtures/heap.c").read_text()
    source.write_text(original.replace("line: server leak", "the container's copy"))
    shutil.copy(FIXTURES / "heap", image / "app")


def trace(lab, target, command):
    tracer = lab.start(command)
    named_pid = tracer.wait_for_tracing()
    for _ in range(3):
        target.step()
    tracer.signal_group(signal.SIGINT)
    dump = Dump(tracer.finish().output)
    assert dump.process["pid"] == named_pid
    (site,) = dump.process["sites"]
    assert (site["live_bytes"], site["stack_complete"]) == (3000, True)
    modules = [dump.frames[index]["module"] for index in site["stack"]]
    live = tracer.report.split("LIVE NOW")[1].splitlines()[2:5]
    return named_pid, modules, [re.sub(r"\S*/heap\.c", "heap.c", line) for line in live]


@pytest.mark.kernel
def test_the_same_report_from_outside_and_inside(lab, links):
    make_image(lab)
    target = lab.start_ready(["unshare", "-mpf", "sh", "-c", ENTER])
    (pid,) = target.children()
    neighbour = lab.start_ready([FIXTURES / "heap", "server"])

    outside = trace(lab, target, [MEMTRACE, "-o", "-", "-p", pid])
    wait_until(lambda: not is_probed(pid))
    enter = ["env", "--ignore-signal=INT", "nsenter", "-t", pid, "-m", "-p"]
    inside = trace(lab, target, [*enter, "/app/memtrace", "-o", "-", "-p", 1])

    assert (outside[0], inside[0]) == (pid, 1)
    assert outside[1:] == inside[1:]
    assert outside[1][0] == "/app/heap" and "the container's copy" in outside[2][1]
    assert not is_probed(neighbour.pid)


def test_a_command_that_makes_its_own_namespaces(lab):
    make_image(lab)
    dump = lab.trace(["unshare", "-mpf", "sh", "-c", ENTER], "--follow", stdin=b"\n\n").dump
    assert (dump.total("live_bytes", "server"), dump.findings) == (2000, [])
    assert dump.processes[-1]["pid"] != 1
