"""A user who is not root, with the capabilities that docs/install.md lists."""

import os
import shutil

import pytest
from harness import MEMTRACE, ROOT, fixture

LAUNCH = ["bpf", "perfmon"]
ATTACH = [*LAUNCH, "sys_ptrace", "dac_read_search"]
LEAKER = fixture("citizen", "leaks", 2000)


def as_user(uid, capabilities=()):
    listed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    identity = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    return ["setpriv", *identity, f"--inh-caps={listed}", f"--ambient-caps={listed}"]


@pytest.fixture
def run_with(lab):
    shutil.copy(MEMTRACE, lab.folder)
    lab.folder.chmod(0o777)
    lab.environment.update(SUDO_UID="65534", SUDO_GID="65534")

    def run(capabilities, *flags):
        command = [*as_user(65534, capabilities), "./memtrace", "-o", "dump.json", *flags]
        return lab.start(command).finish()

    return run


def test_a_launched_command_is_traced_and_gets_no_capability(run_with):
    run = run_with(LAUNCH, "--", "grep", "CapEff", "/proc/self/status")
    assert run.returncode == 0 and run.output.split() == ["CapEff:", "0" * 16], run.report
    assert run.dump.process["heap"]["scan"]["reachable"]["blocks"] > 0


def test_another_users_process_is_traced_and_scanned(lab, run_with):
    run = run_with(ATTACH, "-p", lab.start_ready(LEAKER).pid, "-d", 0.5, "--scan")
    assert run.dump.sites("forget_session")[0]["scan"]["lost"]["blocks"] > 0


def test_a_capability_shows_no_source_that_the_targets_user_cannot_read(lab, run_with):
    source = lab.folder / "citizen.c"
    for name in (source.name, "fixture.h", "processor.h"):
        shutil.copy(ROOT / "tests/fixtures" / name, lab.folder)
    lab.run("cc", "-g", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-o", "citizen", source)
    target = lab.start_ready([*as_user(65534), "./citizen", *LEAKER[1:]])
    for mode, is_shown in [(0o644, True), (0o600, False)]:
        source.chmod(mode)
        report = run_with(ATTACH, "-p", target.pid, "-d", 0.3).report
        assert "citizen.c:" in report and ("line: session" in report) == is_shown


@pytest.mark.parametrize(
    "capabilities, fix", [(LAUNCH, "CAP_SYS_PTRACE"), (ATTACH[:-1], "CAP_DAC_READ_SEARCH")]
)
def test_a_missing_capability_is_named(lab, run_with, capabilities, fix):
    run = run_with(capabilities, "-p", lab.start_ready(LEAKER).pid, "-d", 0.1, "--scan")
    assert fix in run.report


def test_a_deleted_library_is_still_probed(lab, run_with):
    shutil.copy(f"/lib/{os.uname().machine}-linux-gnu/libc.so.6", lab.folder)
    target = lab.start_ready(["env", f"LD_LIBRARY_PATH={lab.folder}", *LEAKER])
    (lab.folder / "libc.so.6").unlink()
    flags = ["-p", target.pid, "-d", 0.3]
    assert "CAP_CHECKPOINT_RESTORE" in run_with(ATTACH, *flags).report
    assert run_with([*ATTACH, "checkpoint_restore"], *flags).dump.sites("forget_session")
