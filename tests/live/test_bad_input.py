"""Each refusal is one line with the cause and the fix, and comes before the command runs."""

import os
from pathlib import Path

import pytest
from harness import MEMTRACE, fixture, wait_until

WITNESS = ["--", "touch", "ran"]


def assert_refused(run, *texts, status=125):
    run.finish()
    assert run.returncode == status, run.report
    (line,) = run.report.splitlines()
    assert line.startswith("memtrace: ") and "; " in line
    assert all(text in line for text in texts), line
    assert not (run.lab.folder / "ran").exists()
    assert not list(run.lab.folder.glob("*.json"))
    return line.removeprefix("memtrace: ")


def assert_doctor_agrees(run, message):
    assert run.finish().returncode == 125
    assert any(line.startswith("FAIL") and message in line for line in run.output.splitlines())


@pytest.mark.parametrize(
    "arguments, text",
    [
        ([], "nothing to trace"),
        (["--"], "nothing to trace"),
        (["--bogus", *WITNESS], "--bogus"),
        (["--unfold", "-x", *WITNESS], "-x"),
        (["-o"], "needs a value"),
        (["touch", "ran"], "memtrace -- touch"),
        (["-p", "abc"], "not a pid"),
        (["-p", "0"], "not a pid"),
        (["-p", "-1"], "not a pid"),
        (["-p", ""], "no pid"),
        (["-p", "99999999999999999999"], "not a pid"),
        (["-p", "4194305", *WITNESS], "choose one"),
        (["-d", "soon", *WITNESS], "not a time"),
        (["-d", "0", *WITNESS], "zero"),
        (["--ring-size", "5X", *WITNESS], "not a size"),
        (["--ring-size", "9T", *WITNESS], "out of range"),
        (["--top", "0", *WITNESS], "not a count"),
        (["--sort", "age", *WITNESS], "live, peak"),
        (["--user", "no-such-user", *WITNESS], "no user"),
        (["-o", "missing/dump", *WITNESS], "create its folder"),
        (["-o", ".", *WITNESS], "file name"),
        (["-o", "", *WITNESS], "empty"),
        (["-o", "/proc/dump", *WITNESS], "cannot write"),
        (["-o", "/dev/full", *WITNESS], "No space"),
        (["--allocator", "alloc=x", *WITNESS], "ROLE=FUNCTION"),
        (["--allocator", "a,b", *WITNESS], "ROLE=FUNCTION"),
        (["--allocator", "realloc=x:2", *WITNESS], "positions"),
        (["--allocator", "malloc=x:7", *WITNESS], "positions"),
        (["--debuginfod", *WITNESS], "DEBUGINFOD_URLS"),
        (["--fail-on", "leaks", *WITNESS], "peak=SIZE"),
        (["--fail-on", "peak=big", *WITNESS], "not a size"),
        (["--suppressions", "absent", *WITNESS], "cannot read absent"),
        (["--suppressions", "/dev/zero", *WITNESS], "over 1 MiB"),
        (["--heap-snapshot", "missing/graph", *WITNESS], "create its folder"),
        (["--heap-snapshot", "graph", "--no-scan", *WITNESS], "needs a scan"),
        (["doctor", "extra"], "-p PID"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage(lab, arguments, text):
    assert_refused(lab.memtrace(*arguments), text)


@pytest.mark.parametrize(
    "mount, text",
    [
        ("-o size=4k none out && head -c 4096 /dev/zero >out/filler", "No space"),
        ("-o ro none out", "Read-only"),
    ],
)
def test_full_or_read_only_output(lab, mount, text):
    (lab.folder / "out").mkdir()
    script = f'mount -t tmpfs {mount} && exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, "sh", MEMTRACE, "-o", "out/dump", *WITNESS]
    assert_refused(lab.start(command), text)


@pytest.mark.parametrize(
    "option, to, path",
    [
        ("-o", "ran", "link"),
        ("-o", ".", "link/ran"),
        ("--heap-snapshot", ".", "link/ran"),
        ("--listen", ".", "link/ran"),
    ],
)
def test_another_users_link_is_not_followed(lab, option, to, path):
    (lab.folder / "link").symlink_to(to)
    os.lchown(lab.folder / "link", 65534, 65534)
    assert_refused(lab.memtrace(option, path, *WITNESS), "symbolic link")


def test_commands_that_cannot_run(lab):
    (lab.folder / "plain").write_text("")
    (lab.folder / "script").write_text("#!/no/such/shell\n")
    (lab.folder / "script").chmod(0o755)
    assert_refused(lab.memtrace("--", "no-such-command"), "not found", status=127)
    assert_refused(lab.memtrace("--", "./script"), "interpreter", status=127)
    assert_refused(lab.memtrace("--", "./plain"), "chmod", status=126)
    assert_refused(lab.memtrace("--", "/usr"), "directory", status=126)


def assert_doctor_notes(run, message):
    assert run.finish().returncode == 0
    assert any(line.startswith("note") and message in line for line in run.output.splitlines())


def test_no_privilege_for_uprobes(lab):
    lab.use("nobody")
    message = assert_refused(lab.memtrace("--via", "uprobes", *WITNESS), "sudo")
    assert_doctor_notes(lab.memtrace("doctor"), message)


def test_no_btf_for_uprobes(lab):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    run = lab.start([*hidden, MEMTRACE, "--via", "uprobes", *WITNESS])
    message = assert_refused(run, "CONFIG_DEBUG_INFO_BTF")
    assert_doctor_notes(lab.start([*hidden, MEMTRACE, "doctor"]), message)


def assert_pid_refused(lab, pid, text):
    message = assert_refused(lab.memtrace("-p", pid), text)
    assert_doctor_agrees(lab.memtrace("doctor", "-p", pid), message)


def test_pids_that_are_not_running_processes(lab):
    assert_pid_refused(lab, 4194305, "no process")

    threaded = lab.start_ready(fixture("behaviour", "busy"))
    assert_pid_refused(lab, sorted(map(int, os.listdir(f"/proc/{threaded.pid}/task")))[1], "thread")

    zombie = lab.start(["true"])
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert_pid_refused(lab, zombie.pid, "already exited")


def test_kernel_thread(lab):
    if not Path("/proc/2/comm").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("this pid namespace shows no kernel thread")
    assert_pid_refused(lab, 2, "kernel thread")


@pytest.mark.parametrize(
    "command, text", [(fixture("bare-32"), "32-bit"), (["gofmt"], "Go program")]
)
def test_programs_that_cannot_be_traced(lab, command, text):
    assert_refused(lab.memtrace("--", *command), text)
    target = lab.start(command)
    wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text().strip() in command[0])
    assert_pid_refused(lab, target.pid, text)


def test_doctor_help_and_version(lab):
    target = lab.start_ready(fixture("heap", "server"))
    doctor = lab.memtrace("doctor", "-p", target.pid).finish()
    assert doctor.returncode == 0 and "glibc in /" in doctor.output
    assert "--duration" in lab.memtrace("--help").finish().output
    assert lab.memtrace("--version").finish().output.startswith("memtrace 0.")
