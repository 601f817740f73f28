"""How long a scan pauses a running process."""

import re
import signal
from statistics import median
from typing import Iterator

from .tables import Table
from .tools import Setup, ask, end, read_until, spawn, tell

SCANS = 7


def pause_ms(setup: Setup, command: list[object], request: str) -> tuple[float, str]:
    """The median of several scans, and the estimate that memtrace has printed, if any."""
    target = spawn(setup, command)
    if request:
        ask(target, "hold 1")
    else:
        read_until(target, "ready")
    tracer = spawn(setup, [setup.build / "memtrace", "--scan", "-o", "dump.json", "-p", target.pid])
    read_until(tracer, "memtrace: tracing")
    tell(target, request)
    read_until(target, "= " if request else "done")
    assert tracer.stdout
    pauses, estimate = [], "none is printed"
    for number in range(1, SCANS + 1):
        tracer.send_signal(signal.SIGUSR1)
        while "wrote" not in (line := tracer.stdout.readline()):
            if not line:
                raise RuntimeError("memtrace ended early")
            if found := re.search("an estimated (.*);", line):
                estimate = found[1]
        pauses.append(setup.dump(f"dump.{number}.json")["processes"][0]["scan_pause_ns"] / 1e6)
    end(tracer)
    end(target)
    return median(pauses), estimate


def pause(setup: Setup) -> Iterator[Table]:
    paused = setup.build / "fixtures/paused"
    heaps: dict[str, tuple[list[object], str]] = {
        "2 blocks, and 1 GiB of reserved addresses": ([paused, "reserves", 1], ""),
        "2 blocks, and 16 TiB of reserved addresses": ([paused, "reserves", 16 << 10], ""),
        "64 MiB without pointers": ([paused, "wakes_often"], ""),
        "64 MiB full of pointers": ([paused, "points_everywhere", 64], ""),
        "a million small blocks": ([*setup.workload], "hold 1000000"),
    }
    rows = [["The process has", "Pause", "memtrace's estimate"]]
    for name, heap in heaps.items():
        length, estimate = pause_ms(setup, *heap)
        rows.append([name, f"{length:.1f} ms", estimate])
    yield Table(f"The pause of an attached process, as the median of {SCANS} scans", rows)
