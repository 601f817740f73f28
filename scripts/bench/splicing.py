"""What it takes to splice the gate in and out, and whether a stated slowdown is true."""

import re
import signal
import time
from statistics import median
from typing import Iterator

from .sampling import redis_command, wait_for_redis
from .tables import Table
from .tools import Setup, ask, end, read_until, spawn, splice

RUNS = 5


def start(setup: Setup) -> Table:
    programs = {
        "glibc": setup.workload,
        "redis-server, with jemalloc": redis_command(setup, "socket"),
        "tcmalloc": ["env", "LD_PRELOAD=libtcmalloc_minimal.so.4", *setup.workload],
        "mimalloc": ["env", "LD_PRELOAD=libmimalloc.so", *setup.workload],
    }
    rows = [["", "Median", "Longest"]]
    for name, command in programs.items():
        times = []
        for _ in range(RUNS):
            target = spawn(setup, command)
            if "redis" in name:
                wait_for_redis(target)
            else:
                ask(target, "loop 1 1")
            begin = time.monotonic()
            tracer = splice(setup, target.pid)
            times.append(time.monotonic() - begin)
            end(tracer)
            end(target)
        rows.append([name, f"{median(times):.2f} s", f"{max(times):.2f} s"])
    return Table(f"From the start of memtrace until it samples, in {RUNS} runs", rows)


def held(setup: Setup) -> Table:
    rows = [["64 threads that", "With no memtrace", "At the start", "At the end"]]
    for name, rest_us in (("sleep 5 ms between rounds", 5000), ("never sleep", 0)):
        runs = []
        for _ in range(RUNS):
            target = spawn(setup, [setup.build / "bench/held", rest_us])
            ask(target, "")
            alone = ask(target, "")
            tracer = splice(setup, target.pid)
            at_start = ask(target, "")
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
            runs.append((alone, at_start, ask(target, "")))
            end(target)
        rows.append([name, *(f"{median(each):.1f} ms ({max(each):.1f})" for each in zip(*runs))])
    return Table(
        f"The longest time that any thread was held, as the median (and the most) of {RUNS} runs",
        rows,
    )


def slowdown(setup: Setup) -> Table:
    cases: dict[str, tuple[str, int, list[str]]] = {
        "malloc and free alone, by uprobes": ("loop 1", 400_000, ["--via", "uprobes"]),
        "with 1 µs of work, by uprobes": ("work", 400_000, ["--via", "uprobes"]),
        "malloc and free alone, by the gate": ("loop 1", 10_000_000, ["--via", "gate"]),
        "malloc and free alone, `--sample=16K`": ("loop 1", 60_000_000, ["--sample=16K"]),
    }
    rows = [["The loop", "Stated", "Measured"]]
    for name, (load, pairs, flags) in cases.items():
        target = spawn(setup, setup.workload)
        plain = min(ask(target, f"{load} 200000") for _ in range(5))
        memtrace = [setup.build / "memtrace", *flags, "-o", "/dev/null", "-p", target.pid]
        tracer = spawn(setup, memtrace)
        read_until(tracer, "memtrace: tracing")
        traced = ask(target, f"{load} {pairs}")
        stated = re.search(r"\) (.*), and cost", read_until(tracer, "memtrace: the "))
        assert stated
        rows.append([name, stated[1], f"{traced / plain:.1f} times"])
        end(tracer)
        end(target)
    return Table("The slowdown that the warning states", rows)


def splicing(setup: Setup) -> Iterator[Table]:
    yield start(setup)
    yield held(setup)
    yield slowdown(setup)
