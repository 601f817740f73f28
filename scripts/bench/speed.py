"""What tracing costs the target."""

import contextlib
import os
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from .tables import NOT_RUN, Table
from .tools import OURS, Setup, ask, end, own_cpu_ns, read_until, running, spawn

INPUTS = Path(__file__).resolve().parent / "inputs"
PROGRAMS = {
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", f".read {INPUTS}/index.sql"],
    "python3": ["/usr/bin/python3", f"{INPUTS}/objects.py"],
    "clang++": ["/usr/bin/clang++", "-O2", "-c", f"{INPUTS}/templates.cc"],
}
TURNS = 21
TURN_NS = 1e8
PROGRAM_ROUNDS = 3
SHORT_ROUNDS = 5


def median_ratio(rounds: list[dict[str, float]], tool: str, peer: str, digits: int = 2) -> str:
    if peer not in rounds[0]:
        return NOT_RUN
    return f"{median(each[tool] / each[peer] for each in rounds):.{digits}f}"


def loop(setup: Setup) -> Iterator[Table]:
    """The tools take short turns, so that each ratio compares the same moment of the machine."""
    tools = setup.tools
    peers = ("heaptrack", "memleak")
    ratios = [f"to {peer}" for peer in peers]
    rows = [["", "1 thread", *ratios, "2 threads", *ratios], *([tool] for tool in tools)]
    shares = []
    with contextlib.ExitStack() as stack:
        runs = {tool: stack.enter_context(running(setup, tool, setup.workload)) for tool in tools}
        for threads in (1, 2):
            for _ in range(2):
                ask_each = {tool: ask(run, f"loop {threads} 20000") for tool, run in runs.items()}
            pairs = {tool: int(TURN_NS / cost) for tool, cost in ask_each.items()}
            cpu_before = own_cpu_ns(runs["memtrace"].pid)
            turns = [
                {tool: ask(run, f"loop {threads} {pairs[tool]}") for tool, run in runs.items()}
                for _ in range(TURNS)
            ]
            events = 2 * threads * pairs["memtrace"] * TURNS
            own = (own_cpu_ns(runs["memtrace"].pid) - cpu_before) / events
            added = median(turn["memtrace"] - turn["untraced"] for turn in turns) / 2
            shares.append([str(threads), f"{own / added:.2f}"])
            for row, tool in zip(rows[1:], tools):
                row.append(f"{median(turn[tool] for turn in turns):,.0f} ns")
                row += [median_ratio(turns, tool, peer, digits=3) for peer in peers]
    yield Table(f"A malloc/free pair, as the median of {TURNS} turns", rows)
    yield Table(
        "memtrace's own CPU time in that loop",
        [["Threads", "to the time added to the target"], *shares],
    )


def time_program(setup: Setup, tool: str, command: list[str]) -> float:
    with running(setup, tool, command) as process:
        assert process.stdout
        start = time.monotonic()
        output = process.stdout.read()
        status = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        elapsed = time.monotonic() - start
        if not status or status.si_status != 0:
            raise RuntimeError(f"{command[0]} failed under {tool}:\n{output[-2000:]}")
        return elapsed


def programs(setup: Setup) -> Iterator[Table]:
    others = ("untraced", "heaptrack", "valgrind", "LeakSanitizer", "memleak")
    rows = [["", "", "Time", *(f"to {other}" for other in others)]]
    quality = [["", "", "Allocations", "Whole stacks", "Dropped events"]]
    for name, command in PROGRAMS.items():
        rounds = [
            {tool: time_program(setup, tool, command) for tool in setup.tools}
            for _ in range(PROGRAM_ROUNDS)
        ]
        for tool in OURS:
            ratios = [median_ratio(rounds, tool, other) for other in others]
            rows.append([name, tool, f"{median(each[tool] for each in rounds):.2f} s", *ratios])

            process = setup.dump("dump.json" if tool == "memtrace" else f"{tool}.json")[
                "processes"
            ][0]
            count = process["heap"]["allocations"]
            cut = sum(
                site["allocations"] for site in process["sites"] if not site["stack_complete"]
            )
            whole = f"{100 * (1 - cut / count):.2f}%"
            quality.append([name, tool, f"{count:,}", whole, str(process["dropped_events"])])
    yield Table(f"From start to exit, as the median of {PROGRAM_ROUNDS} rounds", rows)
    yield Table("What memtrace recorded in the last of those runs", quality)


def processes(setup: Setup) -> Iterator[Table]:
    shell_loop = ["bash", "-c", "for i in {1..200}; do /bin/true; done"]
    empty = ["bash", "-c", ":"]

    def seconds(tool: str, command: list[str]) -> float:
        return time_program(setup, tool, command)

    def one_round() -> list[float]:
        plain, traced = seconds("untraced", shell_loop), seconds("memtrace", shell_loop)
        scans = traced - seconds("memtrace-no-scan", shell_loop)
        fixed = seconds("memtrace-no-scan", empty) - seconds("untraced", empty)
        skipped = seconds("memtrace-skip", shell_loop) - plain
        return [plain, traced - plain, fixed, scans, skipped]

    rounds = [one_round() for _ in range(SHORT_ROUNDS)]
    yield Table(
        f"A shell loop of 200 short processes, as the median of {SHORT_ROUNDS} rounds",
        [
            [
                "Untraced",
                "Added by memtrace",
                "of which its start and end",
                "of which scans",
                "Added if they are skipped",
            ],
            [f"{median(column):.2f} s" for column in zip(*rounds)],
        ],
    )


def overhead(setup: Setup) -> Iterator[Table]:
    rows = [["", "The estimate, to the CPU time that tracing added"]]
    for name, command in PROGRAMS.items():
        timed = ["/usr/bin/time", "-f", "cpu %U %S", *command]
        seconds = {}
        for tool in ("untraced", "memtrace"):
            with running(setup, tool, timed) as process:
                seconds[tool] = sum(map(float, read_until(process, "cpu ").split()[1:]))
                process.communicate()
        added = seconds["memtrace"] - seconds["untraced"]
        estimate = sum(each["overhead_ns"] for each in setup.dump()["processes"]) / 1e9
        rows.append([name, f"{estimate / added:.2f}"])
    yield Table("How true the estimate is, in one run of each program", rows)


def limit(setup: Setup) -> Iterator[Table]:
    """From the start of a load that is over the limit, until the target runs at full speed."""
    delays = []
    for _ in range(SHORT_ROUNDS):
        target = spawn(setup, setup.workload)
        plain = min(ask(target, "loop 1 2000") for _ in range(20))
        command = [
            setup.build / "memtrace",
            "--max-overhead=10",
            "-o",
            "/dev/null",
            "-p",
            target.pid,
        ]
        tracer = spawn(setup, command)
        read_until(tracer, "memtrace: tracing")
        time.sleep(0.5)
        start = time.monotonic()
        while ask(target, "loop 1 2000") > 5 * plain:
            continue
        delays.append(time.monotonic() - start)
        end(tracer)
        end(target)
    yield Table(
        f"Until the target is back at full speed, in {SHORT_ROUNDS} runs",
        [["Median", "Longest"], [f"{median(delays):.2f} s", f"{max(delays):.2f} s"]],
    )
