"""Without BPF: an ordinary user, and root with a container's default capabilities and filter."""

import os
import shutil
import signal
import subprocess

import pytest
from harness import FIXTURES, MEMTRACE, NOBODY, fixture, is_probed, scanned_bytes

DOCKER = """chown dac_override fowner fsetid kill setgid setuid setpcap net_bind_service net_raw
    sys_chroot mknod audit_write setfcap""".split()
PTRACE, BPF = {"x86_64": (101, 321), "aarch64": (117, 280)}[os.uname().machine]
LEAKER = fixture("citizen", "leaks", 2000)


def in_container(refused=BPF):
    capabilities = ",".join(["-all", *(f"+{name}" for name in DOCKER)])
    return fixture("recorded", "refusing", refused, "setpriv", f"--bounding-set={capabilities}")


@pytest.fixture(params=["nobody", "container"])
def prefix(request, lab):
    if request.param == "nobody":
        lab.use("nobody")
    return in_container() if request.param == "container" else []


def start(lab, prefix, *arguments):
    return lab.start([*prefix, MEMTRACE, "-o", "dump.json", *arguments])


@pytest.mark.essential
@pytest.mark.kernel
def test_a_command_is_traced_in_full(lab, prefix):
    command = ["sh", "-c", f"{FIXTURES}/recorded stale_pointers; {FIXTURES}/bad_frees twice; true"]
    run = start(lab, prefix, "--fail-on", "leak", "--", *command).finish()
    assert run.returncode == 23, run.report
    processes = {each["comm"]: each for each in run.dump.processes}
    assert scanned_bytes(processes["recorded"])["lost"] == 3 * 777
    assert [finding["kind"] for finding in run.dump.findings] == ["double_free"]
    assert {each["via"] for each in run.dump.processes} == {"gate"}


@pytest.mark.parametrize("is_attached", [False, True], ids=["launched", "attached"])
def test_sampling_works(lab, prefix, is_attached):
    command = fixture("sampled", "later", "sizes", 64)
    lab.environment["MEMTRACE_SEED"] = "1"
    if is_attached:
        target = lab.start_ready([*prefix, *command])
        tracer = start(lab, prefix, "--sample", "-p", target.pid)
    else:
        target = tracer = start(lab, prefix, "--sample", "--", *command)
        target.expect("ready")
    tracer.wait_for_tracing()
    target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert dump.process["sampler"] == "gate"
    for function in ("hold_small", "hold_medium", "hold_large"):
        assert dump.total("live_bytes", function) == pytest.approx(64 << 20, rel=0.35)


@pytest.mark.kernel
def test_ones_own_process_is_traced_and_scanned(lab, prefix):
    target = lab.start_ready([*prefix, *LEAKER])
    run = start(lab, prefix, "-p", target.pid, "-d", 0.3, "--scan").finish()
    assert run.dump.sites("forget_session")[0]["scan"]["lost"]["blocks"] > 0
    assert not is_probed(target.pid)


def test_doctor_says_that_the_gate_will_do(lab, prefix):
    run = lab.start([*prefix, MEMTRACE, "doctor"]).finish()
    assert run.returncode == 0 and "\nok    recording " in run.output
    assert "\nnote  privilege " in run.output and "\nok    libc " in run.output


def test_where_nothing_works_the_least_that_would_is_named(lab):
    run = start(lab, in_container(PTRACE), "--", "true").finish()
    assert run.returncode == 125 and run.report.count("\n") == 1
    assert "allow ptrace" in run.report and "CAP_BPF and CAP_PERFMON" in run.report
    assert lab.start([*in_container(PTRACE), MEMTRACE, "doctor"]).finish().returncode == 125

    target = lab.start_ready([*in_container(PTRACE), *LEAKER])
    run = start(lab, in_container(PTRACE), "-p", target.pid).finish()
    assert run.returncode == 125
    assert "ptrace" in run.report and "CAP_BPF and CAP_PERFMON" in run.report


def test_another_users_process_takes_a_capability(lab):
    target = lab.start_ready(LEAKER)
    lab.use("nobody")
    assert "CAP_SYS_PTRACE" in lab.refuse("-p", target.pid)


@pytest.mark.parametrize("has_filter", [False, True])
def test_a_debug_container_needs_what_the_manual_says(host, has_filter):
    """It shares the target's pid namespace, but has other mounts and another user."""
    identity = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    confinement = in_container() if has_filter else []
    target = host.start_ready(["unshare", "-m", *confinement, *identity, *LEAKER])

    def trace(*added):
        capabilities = ",".join(["-all", *(f"+{name}" for name in [*DOCKER, *added])])
        prefix = ["unshare", "-m", "setpriv", f"--bounding-set={capabilities}"]
        flags = ["--via", "gate", "--sample=1", "-d", 0.3, "-p", target.inner_pid]
        return start(host, prefix, *flags).finish()

    needed = ["sys_ptrace", "sys_admin"] if has_filter else ["sys_ptrace"]
    refused = trace(*needed[:-1])
    assert refused.returncode == 125 and f"CAP_{needed[-1].upper()}" in refused.report
    run = trace(*needed)
    assert run.returncode == 0 and run.dump.sites("forget_session"), run.report


def test_a_set_user_id_program_gains_nothing_and_is_named(lab):
    program = shutil.copy("/usr/bin/id", lab.folder)
    lab.run("chmod", "4755", program)
    lab.use("nobody")
    run = lab.launch([program, "-u"]).finish()
    assert run.output in ("", f"{NOBODY}\n") and "set-user-ID" in run.report


@pytest.mark.libc
def test_a_command_works_without_random_addresses(lab):
    """Its libraries then lie so high that no jump can land above them."""
    lab.use("nobody")
    run = start(lab, ["setarch", "-R"], "--", *fixture("recorded", "stale_pointers")).finish()
    if run.returncode and "malloc in libc.so.6 has no instruction" in run.report:
        # From 2.43 on, malloc branches before it has an instruction that a whole jump fits in.
        assert float(subprocess.check_output(fixture("glibc", "version"))) >= 2.43
    else:
        assert run.returncode == 0 and run.dump.process["heap"]["allocations"] == 10, run.report


def test_children_that_shut_memtrace_out_are_named(lab):
    lab.use("nobody")
    run = start(lab, [], "--", *fixture("recorded", "forks_in_private")).finish()
    assert run.returncode == 0, run.report
    assert run.dump.processes[0]["heap"]["allocations"] == 1
    assert run.report.count("not traced: it cannot have the gate") == 3


def test_a_command_that_cannot_have_the_gate_does_not_run(lab):
    lab.use("nobody")
    run = start(lab, ["prlimit", "--fsize=100000"], "--", "echo", "it ran").finish()
    assert (run.returncode, run.output) == (125, "")
    assert "File too large" in run.report and "CAP_BPF and CAP_PERFMON" in run.report
