"""The daemon and --all, each in a pid namespace of its own."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .tables import Table
from .tools import Setup, ask, end, memory_bytes, own_cpu_ns, read_until, spawn, tell

IDLE_SECONDS = 30
TURNS = 21
PAIRS = 10000


def child_of(pid: int) -> int:
    while not (children := Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
        time.sleep(0.01)
    return int(children[0])


@contextlib.contextmanager
def namespace(setup: Setup) -> Iterator[list[object]]:
    """Yields the prefix that runs a command in it."""
    init = ["sh", "-c", "echo ready; while :; do sleep 1000 & wait; done"]
    unshare = spawn(setup, ["unshare", "-pf", "--mount-proc", "--kill-child", *init])
    try:
        read_until(unshare, "ready")
        yield ["nsenter", "-t", child_of(unshare.pid), "-p", "-m", f"--wd={setup.scratch}"]
    finally:
        end(unshare)


def idle_daemon(setup: Setup) -> Iterator[Table]:
    commands: dict[str, list[object]] = {
        "memtrace daemon": [setup.build / "memtrace", "daemon", "--dump-dir", "dumps"],
        "top -b -d 1": ["sh", "-c", "exec top -b -d 1 > /dev/null"],
    }
    with namespace(setup) as inside:
        crowd = spawn(setup, [*inside, setup.build / "fixtures/citizen", "ordinary", 500])
        read_until(crowd, "ready")
        time.sleep(10)
        # A machine always starts some process, which makes the daemon list them anew.
        spawn(setup, [*inside, "sh", "-c", "while sleep 0.5; do :; done"])
        pids = [child_of(spawn(setup, [*inside, *each]).pid) for each in commands.values()]
        time.sleep(3)
        before = [own_cpu_ns(pid) for pid in pids]
        time.sleep(IDLE_SECONDS)
        shares = [(own_cpu_ns(pid) - ns) / IDLE_SECONDS / 1e7 for pid, ns in zip(pids, before)]
        rows = [
            [f"`{name}`", f"{share:.2f}%", f"{share / shares[1]:.2f}", mebibytes(pid, "VmRSS")]
            for name, share, pid in zip(commands, shares, pids)
        ]
    title = f"Watching 500 processes for {IDLE_SECONDS} s"
    yield Table(title, [["", "Of a core", "to `top`", "Resident"], *rows])


def mebibytes(pid: int, field: str) -> str:
    return f"{memory_bytes(pid, field) / 2**20:.1f} MiB"


@dataclass
class Crowd:
    runners: list["subprocess.Popen[str]"]  # the first, the middle and the last process
    attach_seconds: float
    finish_seconds: float = 0  # known once the trace is over


@contextlib.contextmanager
def traced_crowd(setup: Setup, count: int) -> Iterator[Crowd]:
    """Each crowd has a libc of its own, and so its own probes."""
    with namespace(setup) as inside:
        folder = str(setup.private_libc(f"crowd-{count}").parent)
        command = [*inside, *setup.workload]
        members = [spawn(setup, command, LD_LIBRARY_PATH=folder) for _ in range(count)]
        for member in members:
            ask(member, "loop 1 1")
        flags = [
            "--comm",
            "workload",
            "--via",
            "uprobes",
            "--max-overhead",
            1000,
            "-o",
            "dump.json",
        ]
        began = time.monotonic()
        tracer = spawn(setup, [*inside, setup.build / "memtrace", *flags])
        assert f" {count} process" in read_until(tracer, "memtrace: tracing")
        traced = Crowd([members[0], members[count // 2], members[-1]], time.monotonic() - began)
        yield traced
        began = time.monotonic()
        os.kill(child_of(tracer.pid), signal.SIGINT)
        tracer.communicate()
        traced.finish_seconds = time.monotonic() - began
    seen = sum(process["heap"]["allocations"] for process in setup.dump()["processes"])
    assert seen >= 3 * TURNS * PAIRS, f"only {seen} allocations were traced"


def crowd(setup: Setup) -> Iterator[Table]:
    counts = (1, 20, 200)
    with contextlib.ExitStack() as stack:
        crowds = [stack.enter_context(traced_crowd(setup, count)) for count in counts]
        turns = [
            [[ask(member, f"loop 1 {PAIRS}") for member in each.runners] for each in crowds]
            for _ in range(TURNS)
        ]
    rows = [["Processes", "The first", "The middle one", "The last", "Attaching", "Finishing"]]
    for i, (count, each) in enumerate(zip(counts, crowds)):
        ratios = [statistics.median(turn[i][k] / turn[0][k] for turn in turns) for k in range(3)]
        times = [f"{seconds:.1f} s" for seconds in (each.attach_seconds, each.finish_seconds)]
        rows.append([str(count), *(f"{ratio:.2f}" for ratio in ratios), *times])
    yield Table(f"A pair, to one in a process alone, as the median of {TURNS} turns", rows)


def levels(pid: int) -> list[str]:
    time.sleep(8)  # unused probes linger, and close slowly
    descriptors = list(Path(f"/proc/{pid}/fdinfo").iterdir())
    links = sum("link_type:" in each.read_text() for each in descriptors)
    return [mebibytes(pid, "RssAnon"), str(len(descriptors)), str(links)]


def ended_processes(setup: Setup) -> int:
    """A selection's dump keeps only some of them, and a note counts the rest."""
    dump = setup.dump()
    kept = sum(process["ended"] is not None for process in dump["processes"])
    note = re.search(r"are kept, and ([\d,]+) left out", "\n".join(dump["notes"]))
    return kept + (int(note[1].replace(",", "")) if note else 0)


def brief(setup: Setup) -> Iterator[Table]:
    batch = 1000
    with namespace(setup) as inside:
        parent = spawn(setup, [*inside, setup.build / "fixtures/citizen", "brief", batch, 40, 200])
        read_until(parent, "ready")
        tracer = spawn(setup, [*inside, setup.build / "memtrace", "--all", "-o", "dump.json"])
        read_until(tracer, "memtrace: tracing")
        pid = child_of(tracer.pid)
        rows = [["at the start", *levels(pid)]]
        for count in range(batch, 11 * batch, batch):
            tell(parent, "")
            read_until(parent, "done")
            if count in (batch, 5 * batch, 10 * batch):
                rows.append([f"after {count:,}", *levels(pid)])
        os.kill(pid, signal.SIGINT)
        tracer.communicate()
    caught = ended_processes(setup)
    yield Table(
        f"memtrace under `--all`, which caught {caught:,} of the {10 * batch:,} processes",
        [["", "Anonymous memory", "Descriptors", "Links"], *rows],
    )
