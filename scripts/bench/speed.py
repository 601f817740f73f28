"""What tracing costs the target."""

import contextlib
import os
import time
from pathlib import Path
from statistics import median

from .tools import TOOLS, Setup, ask, end, own_cpu_ns, print_table, read_until, running, spawn

INPUTS = Path(__file__).resolve().parent / "inputs"
PROGRAMS = {
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", f".read {INPUTS}/index.sql"],
    "python3": ["/usr/bin/python3", f"{INPUTS}/objects.py"],
    "clang++": ["/usr/bin/clang++", "-O2", "-c", f"{INPUTS}/templates.cc"],
}
TURNS = 21
TURN_NS = 1e8


def loop(setup: Setup) -> None:
    """The tools take short turns, so that each ratio compares the same moment of the machine."""
    rows = [["", "1 thread", "to memleak", "2 threads", "to memleak"], *([tool] for tool in TOOLS)]
    shares = []
    with contextlib.ExitStack() as stack:
        runs = {tool: stack.enter_context(running(setup, tool, setup.workload)) for tool in TOOLS}
        for threads in (1, 2):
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
            shares.append([str(threads), f"{own:.0f} ns", f"{added:,.0f} ns", f"{own / added:.3f}"])
            for row, tool in zip(rows[1:], TOOLS):
                row.append(f"{median(turn[tool] for turn in turns):,.0f} ns")
                row.append(f"{median(turn[tool] / turn['memleak'] for turn in turns):.3f}")
    print_table("A malloc/free pair, 20 frames deep", rows)
    print_table(
        "memtrace's own CPU for each event of that loop",
        [["threads", "memtrace", "added to the target", "ratio"], *shares],
    )


def time_program(setup: Setup, tool: str, command: list[str]) -> tuple[float, float]:
    """The seconds until it has ended, and the CPU seconds of the first process alone."""
    with running(setup, tool, command) as process:
        assert process.stdout
        start = time.monotonic()
        output = process.stdout.read()
        status = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        elapsed = time.monotonic() - start
        if not status or status.si_status != 0:
            raise SystemExit(f"{command[0]} failed under {tool}:\n{output[-2000:]}")
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return elapsed, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def programs(setup: Setup) -> None:
    rows = [["", *TOOLS, "to memleak", "to valgrind"]]
    quality = [["", "allocations", "whole stacks", "dropped", "own CPU to added time"]]
    for name, command in PROGRAMS.items():
        rounds = [{tool: time_program(setup, tool, command) for tool in TOOLS} for _ in range(3)]
        times = {tool: median(each[tool][0] for each in rounds) for tool in TOOLS}
        ratios = [
            f"{median(each['memtrace'][0] / each[peer][0] for each in rounds):.2f}"
            for peer in ("memleak", "valgrind")
        ]
        rows.append([name, *(f"{times[tool]:.2f} s" for tool in TOOLS), *ratios])

        process = setup.dump()["processes"][0]
        count = process["heap"]["allocations"]
        cut = sum(site["allocations"] for site in process["sites"] if not site["stack_complete"])
        own = median(each["memtrace"][1] for each in rounds)
        share = own / (times["memtrace"] - times["untraced"])
        whole = f"{100 * (1 - cut / count):.2f}%"
        quality.append([name, f"{count:,}", whole, str(process["dropped_events"]), f"{share:.2f}"])
    print_table("Real programs, from start to exit", rows)
    print_table("memtrace on those; own CPU includes loading, symbols and the dump", quality)


def processes(setup: Setup) -> None:
    command = ["bash", "-c", "for i in {1..200}; do /bin/true; done"]
    rounds = [
        {tool: time_program(setup, tool, command)[0] for tool in ("untraced", "memtrace")}
        for _ in range(5)
    ]
    plain, traced = (median(each[tool] for each in rounds) for tool in ("untraced", "memtrace"))
    figures = [f"{seconds:.2f} s" for seconds in (plain, traced, traced - plain)]
    print_table(
        "A shell loop of 200 short processes",
        [["untraced", "memtrace", "added", "ratio"], [*figures, f"{traced / plain:.1f}"]],
    )


def overhead(setup: Setup) -> None:
    rows = [["", "added to the target", "estimated", "ratio"]]
    for name, command in PROGRAMS.items():
        timed = ["/usr/bin/time", "-f", "cpu %U %S", *command]
        seconds = {}
        for tool in ("untraced", "memtrace"):
            with running(setup, tool, timed) as process:
                seconds[tool] = sum(map(float, read_until(process, "cpu ").split()[1:]))
                process.communicate()
        added = seconds["memtrace"] - seconds["untraced"]
        estimate = sum(each["overhead_ns"] for each in setup.dump()["processes"]) / 1e9
        rows.append([name, f"{added:.2f} s", f"{estimate:.2f} s", f"{estimate / added:.2f}"])
    print_table("The estimate of the probes' cost, against the CPU time that they add", rows)


def limit(setup: Setup) -> None:
    """From the start of a load that is over the limit, until the target runs at full speed."""
    delays = []
    for _ in range(5):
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
    print_table(
        "--max-overhead, until the probes are gone",
        [["median", "longest"], [f"{median(delays):.2f} s", f"{max(delays):.2f} s"]],
    )
