"""memtrace is interrupted and killed at random as it pauses and splices a self-checking target."""

import os
import random
import signal
import subprocess
import time

import pytest
from harness import fixture, is_probed, is_ptraced, read_line, wait_until

CYCLES = int(os.environ.get("CHAOS_CYCLES", 20))
SEEDS = (1, 2)
TARGET = fixture("chaos", *fixture("plugin-1.so"))
NEVER_MATCHES = ["--watch", "alloc size>1G", "--on-match", "stop"]
ENDINGS = [
    [signal.SIGINT],
    [signal.SIGINT, signal.SIGINT],
    [signal.SIGINT, signal.SIGKILL],
    [signal.SIGUSR1, signal.SIGKILL],
    [signal.SIGUSR1, signal.SIGSTOP, signal.SIGKILL],
    [signal.SIGSTOP, signal.SIGKILL],
]


def choose_sampling(chance):
    flags = [f"--sample={chance.choice(['1', '4K', '512K'])}", "--via", "gate"]
    if chance.random() < 0.2:
        flags += ["--max-overhead", "1"]
    return flags + (["--no-follow"] if chance.random() < 0.5 else [])


def choose_flags(chance, ending):
    flags = ["--scan"]
    if chance.random() < 0.5:
        return choose_sampling(chance)
    if chance.random() < 0.4:
        flags += ["--via", "gate"]
    if chance.random() < 0.2:
        flags += ["--ring-size", "64K"]
    if chance.random() < 0.2:
        flags += ["--max-pause", f"{chance.randint(1, 20)}ms"]
    # Such a watch may hold a thread with SIGSTOP, which is known to outlast a killed memtrace.
    if chance.random() < 0.3 and signal.SIGKILL not in ending:
        flags += NEVER_MATCHES
    if chance.random() < 0.5:
        flags += ["--no-follow"]
    return flags


def wait_for_dump(tracer, news):
    while news not in (line := read_line(tracer.stderr)):
        assert line


def torment(tracer, chance, ending):
    """Sends signals at moments that often fall inside a pause."""

    def send(*numbers):
        for number in numbers:
            time.sleep(chance.choice([0.01, 0.05, 0.1]) * chance.random())
            tracer.send_signal(number)

    for _ in range(chance.randint(0, 2)):
        send(signal.SIGUSR1)
        if chance.random() < 0.4:
            send(signal.SIGSTOP, signal.SIGCONT)
        if chance.random() < 0.5:
            wait_for_dump(tracer, "wrote dump.")
    send(*ending)


def check_verdicts(lab):
    """The target loses nothing and frees nothing twice. Returns how many dumps had its scan."""
    scans = 0
    for path in lab.folder.glob("dump*.json"):
        dump = lab.dump(path.name)
        target = dump.processes[0]
        assert dump.findings == [], lab.read("report", path.name).output
        if target["heap"]["scan"] and not target["dropped_events"]:
            scans += 1
            assert target["heap"]["scan"]["lost"]["bytes"] == 0, lab.read(
                "report", path.name
            ).output
        path.unlink()
    return scans


def assert_runs_on(target, pid, tracer):
    try:
        target.step()
    except AssertionError as failure:
        listing = ["ps", "-L", "-o", "pid,tid,stat,wchan:20,pending", "-p", pid, "--ppid", pid]
        threads = subprocess.run(map(str, listing), capture_output=True, text=True).stdout
        pytest.fail(f"{failure} after {tracer.args[1:]} ended with {tracer.returncode}\n{threads}")


def attach_once(lab, target, chance):
    ending = chance.choice(ENDINGS)
    flags = choose_flags(chance, ending)
    tracer = lab.memtrace("-o", "dump.json", *flags, "-p", target.pid)
    if signal.SIGKILL in ending and chance.random() < 0.15:
        time.sleep(chance.uniform(0, 0.2))
        tracer.kill()
    else:
        tracer.wait_for_tracing()
        torment(tracer, chance, ending)
    if signal.SIGKILL not in ending:
        assert tracer.finish().returncode == 0, tracer.report
        assert "gate" not in flags or not is_probed(target.pid, with_padding=False)
    tracer.wait()
    assert_runs_on(target, target.pid, tracer)
    assert not is_ptraced(target.pid)
    lab.dismiss(tracer)


def launch_once(lab, chance):
    ending = chance.choice(ENDINGS)
    run = lab.launch(TARGET, *choose_flags(chance, ending))
    pid = run.wait_for_tracing()
    run.expect("ready")
    run.step()
    torment(run, chance, ending)
    if signal.SIGKILL not in ending:
        wait_for_dump(run, "wrote dump.json")
    wait_until(lambda: not is_ptraced(pid))
    assert_runs_on(run, pid, run)
    assert run.finish().output == "intact\n"
    lab.dismiss(run)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_target_survives_whatever_happens_to_memtrace(lab, seed):
    chance = random.Random(seed)
    target = lab.start_ready(TARGET)
    scans = 0
    for _ in range(CYCLES // len(SEEDS)):
        # Only the first splice of a process needs one of its threads.
        if chance.random() < 0.25:
            assert target.finish().output == "intact\n"
            lab.dismiss(target)
            target = lab.start_ready(TARGET)
        if chance.random() < 0.2:
            launch_once(lab, chance)
        else:
            attach_once(lab, target, chance)
        scans += check_verdicts(lab)
    assert target.finish().output == "intact\n"
    assert scans > 0
    print(f"{scans} scans of the target were checked")
