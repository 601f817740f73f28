"""How long `memtrace inspect` takes, and whether it makes a page of its target resident."""

import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Iterator, Sequence

from .tables import Table
from .tools import Setup, end, read_until, spawn

RUNS = 3


def seconds(command: Sequence[object]) -> float:
    start = time.monotonic()
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
    return time.monotonic() - start


def resident_kib(pid: int) -> int:
    """This file counts the pages anew, where `status` may lag."""
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])


def measure(setup: Setup, mebibytes: int, block_bytes: int) -> list[str]:
    target = spawn(setup, [setup.build / "bench/heap", mebibytes, block_bytes])
    read_until(target, "ready")
    time.sleep(0.1)
    before = resident_kib(target.pid)
    command = [setup.build / "memtrace", "inspect", "-p", target.pid]
    ours = median(seconds(command) for _ in range(RUNS))
    added = resident_kib(target.pid) - before
    peer = seconds(["gdb", "-batch", "-p", target.pid, "-ex", "gcore /dev/null"])
    end(target)
    return [
        f"{mebibytes:,} MiB in blocks of about {block_bytes:,} B",
        f"{ours:.2f} s",
        f"{ours / mebibytes * 1024:.2f} s",
        f"{ours / peer:.2f}",
        f"{added} KiB",
    ]


def inspect(setup: Setup) -> Iterator[Table]:
    heaps = [(512, 100), (1024, 100), (2048, 100), (2048, 32), (2048, 10000)]
    rows = [["The heap", "Time", "For each GiB", "To gcore's time", "Made resident"]]
    rows += [measure(setup, *heap) for heap in heaps]
    yield Table(f"`inspect -p` on a heap of glibc, as the median of {RUNS} runs", rows)
