"""Debuggers, sanitizers and other tracers, in or beside a traced process."""

import ctypes
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from harness import fixture

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[os.uname().machine]


def test_gdb_breaks_steps_and_finishes_in_a_traced_process(lab):
    target = lab.start_ready(fixture("behaviour", "loads_and_allocates", *fixture("plugin-1.so")))
    tracer = lab.attach(target.pid)
    commands = [f"shell echo > /proc/{target.pid}/fd/0", "break malloc", "continue", "finish"]
    commands += ["continue 10", "delete", "break __libc_malloc", "continue", "stepi 60", "continue"]
    commands += ["delete", "step", "finish", "break free", "continue", "next", "next", "delete"]
    commands += ["break dlclose", "continue", "finish", "delete", "detach"]
    options = [part for command in commands for part in ("-ex", command)]
    gdb = lab.start(["gdb", "-nx", "-batch", "-p", target.pid, *options]).finish()
    assert "malloc (bytes=bytes@entry=10)" in gdb.output or "malloc (bytes=10)" in gdb.output
    # A newer glibc's malloc starts with an inlined function, whose value gdb does not print.
    assert "Value returned is" in gdb.output and "dlclose" in gdb.output, gdb.output
    target.expect("done")
    target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert dump.total("allocations", line=("behaviour.c", "small block")) == 10
    assert dump.findings == []
    assert (target.finish().output, target.returncode) == ("0\n", 0)


SANITIZERS = {
    "address": ["cc", "-fsanitize=address"],
    "leak": ["cc", "-fsanitize=leak"],
    "built in and stripped": ["cc", "-fsanitize=address", "-static-libasan", "-s"],
    "clang": ["clang", "-fsanitize=address"],
}


@pytest.mark.parametrize("compiler", SANITIZERS.values(), ids=SANITIZERS)
def test_a_sanitized_program_exits_as_it_does_untraced(lab, compiler):
    source = (
        "#include <stdlib.h>\nint main(int n, char **v) { while (--n) v[n] = malloc(9), v[n] = 0; }"
    )
    (lab.folder / "checked.c").write_text(source)
    lab.run(*compiler, "-o", "checked", "checked.c")
    lab.environment["ASAN_OPTIONS"] = lab.environment["LSAN_OPTIONS"] = "log_path=log"
    leaking = ["./checked", "a", "b", "c"]
    status = lab.start(leaking).finish().returncode
    assert status != 0
    lab.trace(leaking, status=status)
    lab.trace(["./checked"], "--sample")
    run = lab.trace(["sh", "-c", "./checked && ./checked"])
    assert "not scanned: it uses LeakSanitizer" in run.report


@pytest.mark.parametrize(
    "command",
    [["strace", "-o", "/dev/null", "true"], ["gdb", "-nx", "-batch", "-ex", "run", "/bin/true"]],
    ids=["strace", "gdb"],
)
def test_a_command_that_needs_ptrace_is_told_the_options(lab, command):
    flags = ["--sample"] * (command[0] == "gdb")
    refused = lab.launch(command, *flags, "--follow").finish()
    assert refused.returncode != 0
    assert "was refused ptrace" in refused.report and "add --no-follow --no-scan" in refused.report
    assert "ptrace" not in lab.trace(command, *flags, "--no-follow", "--no-scan").report


class Rival:
    """Another tracer, on a copy of a program that nothing else uses."""

    def __init__(self, lab, program):
        self.program = shutil.copy(*fixture(program), lab.folder)
        symbols = subprocess.check_output(["nm", "--defined-only", self.program], text=True)
        self.addresses = {row[2]: int(row[0], 16) for row in map(str.split, symbols.splitlines())}
        self.events = []

    def probe(self, pid, function, offset=0, semaphore=0, at_return=False):
        kind = int(Path("/sys/bus/event_source/devices/uprobe/type").read_text())
        path = ctypes.create_string_buffer(self.program.encode())
        place = self.addresses[function] - self.addresses["__ehdr_start"] + offset
        settings = struct.pack("IIQ", kind, 128, semaphore << 32 | at_return).ljust(56, b"\0")
        settings += struct.pack("QQ", ctypes.addressof(path), place)
        libc = ctypes.CDLL(None, use_errno=True)
        self.events.append(
            libc.syscall(PERF_EVENT_OPEN, settings.ljust(128, b"\0"), pid, -1, -1, 0)
        )
        assert self.events[-1] >= 0, os.strerror(ctypes.get_errno())


@pytest.fixture
def rival(lab, request):
    rival = Rival(lab, getattr(request, "param", "heap-static"))
    yield rival
    for event in rival.events:
        os.close(event)


def assert_is_traced(lab, target):
    tracer = lab.attach(target.pid)
    target.step()
    process = tracer.finish(signal.SIGINT).dump.process
    assert (process["heap"]["allocations"], process["notes"]) == (1, [])
    assert all(site["stack_complete"] for site in process["sites"])


@pytest.mark.kernel
def test_a_place_that_another_tracer_has_taken_is_passed_over(lab, rival, links):
    bystander = lab.start_ready(fixture("heap", "server"))
    for offset in (0, 4 if os.uname().machine == "aarch64" else 1):
        rival.probe(bystander.pid, "malloc", offset, semaphore=6)
    target = lab.start_ready([rival.program, "server"])
    assert_is_traced(lab, target)


def test_it_works_beside_a_tracer_that_has_taken_every_entry(lab, rival):
    def mapped():
        process = lab.trace([rival.program, "mappings"]).dump.process
        return {key: process["mapped"][key] for key in ("frees", "live_bytes")}, process["notes"]

    alone, _ = mapped()
    bystander = lab.start_ready(fixture("heap", "server"))
    for function in "malloc calloc realloc free memalign posix_memalign mmap munmap".split():
        rival.probe(bystander.pid, function, semaphore=6)
    beside, (note,) = mapped()
    assert beside == alone and alone["frees"] > 0 and "in the way on munmap" in note


def test_without_another_place_the_cause_is_named(lab, rival):
    bystander = lab.start_ready(fixture("heap", "server"))
    for offset in range(16):
        rival.probe(bystander.pid, "munmap", offset, semaphore=6)
    target = lab.start_ready([rival.program, "server"])
    cause = f"cannot probe munmap in {rival.program}: another tracer has a probe there"
    assert cause in lab.refuse("-p", target.pid)
    assert cause in lab.read("doctor", "-p", target.pid, status=125).output
    target.step()


def test_another_tracers_return_probe_hides_no_call_and_cuts_no_stack(lab, rival):
    target = lab.start_ready([rival.program, "server"])
    rival.probe(target.pid, "malloc", at_return=True)
    assert_is_traced(lab, target)


@pytest.mark.kernel
@pytest.mark.parametrize("rival", ["mixture-static"], indirect=True)
@pytest.mark.parametrize("flags", ["--via=auto", "--via=gate", "--sample=64"])
def test_return_probes_on_a_function_and_on_the_one_that_it_ends_in_do_no_harm(lab, rival, flags):
    target = lab.start_ready([rival.program, 1, *[4000] * 4])
    for function in ("realloc", "malloc"):
        rival.probe(target.pid, function, at_return=True)
    tracer = lab.attach(target.pid, flags)
    assert target.finish(stdin=b"\n").returncode == 0
    process = tracer.finish().dump.process
    assert process["findings"] == [] and (process["dropped_events"] > 0) == ("auto" not in flags)
    assert ("another tracer has return probes" in tracer.report) == ("auto" in flags)
