"""How long a scan pauses a running process."""

import re
import signal
from statistics import median

from .tools import Setup, ask, end, print_table, read_until, spawn, tell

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
    pauses, estimate = [], "none"
    for number in range(1, SCANS + 1):
        tracer.send_signal(signal.SIGUSR1)
        while "wrote" not in (line := tracer.stdout.readline()):
            if not line:
                raise SystemExit("memtrace ended early")
            if found := re.search("an estimated (.*);", line):
                estimate = found[1]
        pauses.append(setup.dump(f"dump.{number}.json")["processes"][0]["scan_pause_ns"] / 1e6)
    end(tracer)
    end(target)
    return median(pauses), estimate


def pause(setup: Setup) -> None:
    paused = setup.build / "fixtures/paused"
    heaps: dict[str, tuple[list[object], str]] = {
        "2 blocks, 1 GiB reserved": ([paused, "reserves", 1], ""),
        "2 blocks, 16 TiB reserved": ([paused, "reserves", 16 << 10], ""),
        "64 MiB without pointers": ([paused, "wakes_often"], ""),
        "64 MiB full of pointers": ([paused, "points_everywhere", 64], ""),
        "a million small blocks": ([*setup.workload], "hold 1000000"),
    }
    results = {name: pause_ms(setup, *heap) for name, heap in heaps.items()}
    first = next(iter(results.values()))[0]
    rows = [["", "pause", "more than the first", "memtrace's estimate"]]
    for name, (length, estimate) in results.items():
        rows.append([name, f"{length:.1f} ms", f"{length - first:+.1f} ms", estimate])
    print_table(f"The pause of an attached process, as the median of {SCANS} scans", rows)
