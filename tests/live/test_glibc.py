"""The rules that rest on how glibc works inside, and the trial of a glibc that is new."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import fixture, scanned_bytes

pytestmark = [pytest.mark.libc, pytest.mark.sources]


def fixtures_version():
    return subprocess.check_output(fixture("glibc", "version"), text=True)


def test_a_threads_first_free_is_one_free_and_maps_nothing_of_the_programs(lab):
    process = lab.trace(fixture("glibc", "hands_over"), "--fail-on", "leak,finding").dump.process
    assert process["mapped"]["allocations"] == 1 and process["notes"] == []


def test_a_double_free_from_one_place_is_still_found(lab):
    findings = lab.trace(fixture("glibc", "frees_twice")).dump.findings
    assert [(each["kind"], each["count"]) for each in findings] == [("double_free", 1)]


@pytest.mark.kernel
def test_the_stacks_of_ended_threads_hold_nothing(lab):
    assert scanned_bytes(lab.trace(fixture("glibc", "threads_lose")).dump.process)["lost"] == 300000


def test_every_standard_function_is_seen(lab):
    dump = lab.trace(fixture("leaks", "leaks"), "--fail-on", "finding").dump
    assert dump.total("live_bytes", "leak_some") == 2 * 303737
    assert dump.total("live_bytes", "leak_nothing") == 0


def test_doctor_tries_the_targets_libc(lab):
    version = fixtures_version()
    assert version == os.environ.get("GLIBC_VERSION", version)
    target = lab.start_ready(fixture("glibc", "waits"))
    rows = lab.read("doctor", "-p", target.pid).output
    assert re.search(rf"^ok +libc +a trial program .* with glibc {version}$", rows, re.M)


def offset_of(library, function):
    """In libc, a function's address is also its offset in the file."""
    symbols = subprocess.check_output(["nm", "-D", library], text=True)
    return int(re.search(rf"^(\w+) \w {function}@@", symbols, re.MULTILINE)[1], 16)


def future_libc(lab, change=lambda code, library: None):
    """A copy of the fixtures' libc that calls itself 2.99. Returns the command that uses it."""
    listing = subprocess.check_output(["ldd", *fixture("glibc")], text=True)
    library = re.search(r"libc\.so\.6 => (\S+)", listing)[1]
    banner = f"release version {fixtures_version()}".encode()
    code = bytearray(Path(library).read_bytes().replace(banner, b"release version 2.99"))
    change(code, library)
    (lab.folder / "libc.so.6").write_bytes(code)
    return ["env", f"LD_PRELOAD={lab.folder}/libc.so.6"]


def overwrite(function, instructions):
    """`instructions` gets a function that encodes the distance to another, from an offset."""

    def change(code, library):
        start = offset_of(library, function)
        body = instructions(
            lambda name, end: (offset_of(library, name) - start - end).to_bytes(
                4, "little", signed=True
            )
        )
        code[start : start + len(body)] = body

    return change


def test_a_new_libc_that_passes_its_trial_gets_verdicts(lab):
    command = future_libc(lab) + fixture("glibc", "threads_lose")
    process = lab.trace(command, "--fail-on", "leak", status=23).dump.processes[-1]
    assert process["notes"] == [] and scanned_bytes(process)["lost"] == 300000


@pytest.mark.sources("uprobes")
@pytest.mark.machine("x86_64")
def test_a_new_libc_that_fails_its_trial_gets_none(lab):
    # This valloc calls malloc, and returns by a way that no probe can find: pop rcx; jmp *rcx.
    hidden_exit = overwrite(
        "valloc", lambda to: b"\x50\xe8" + to("malloc", 6) + b"\x59\x59\xff\xe1"
    )
    prefix = future_libc(lab, hidden_exit)
    for scenario, condition in (("frees_twice", "finding"), ("threads_lose", "leak")):
        run = lab.trace(prefix + fixture("glibc", scenario), "--fail-on", condition, status=24)
        assert "misjudges its trial program with glibc 2.99" in run.report
        assert run.dump.findings == [] and run.dump.processes[-1]["heap"]["scan"] is None
    lab.read("report", "--fail-on", "finding", "dump.json", status=24)

    target = lab.start_ready(prefix + fixture("glibc", "waits"))
    assert "\nnote  libc " in lab.read("doctor", "-p", target.pid).output


@pytest.mark.sources("uprobes")
@pytest.mark.machine("x86_64")
def test_a_libc_on_trial_can_change_nothing(lab):
    # This pvalloc creates a file, whose name follows its code, and then stops the program.
    lab.folder.chmod(0o777)
    create = b"\x48\x8d\x3d\x0e\0\0\0\xbe\xa4\x01\0\0\xb8\x55\0\0\0\x0f\x05\x0f\x0b"
    name = f"{lab.folder}/made\0".encode()
    prefix = future_libc(lab, overwrite("pvalloc", lambda to: create + name))
    run = lab.trace(prefix + fixture("glibc", "version"))
    assert "trial program does not run" in run.report and not (lab.folder / "made").exists()

    lab.start(prefix + fixture("glibc", "takes_pages")).finish()
    assert (lab.folder / "made").exists()
