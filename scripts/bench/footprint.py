"""What memtrace itself needs: memory, and time to attach."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from typing import Iterator

from .tables import NOT_RUN, Table
from .tools import (
    Setup,
    ask,
    attach_memleak,
    end,
    memory_bytes,
    own_cpu_ns,
    read_until,
    running,
    spawn,
    tree_peak_bytes,
)

MILLION = 10**6


@dataclass
class Holding:
    peak_bytes: int
    exit_seconds: float  # from the target's last command to the tool's exit
    cpu_share: float  # of the tool's first process, to the target's time


def hold_and_exit(setup: Setup, tool: str, blocks: int) -> Holding:
    with running(setup, tool, setup.workload) as run:
        assert run.stdin
        ask(run, "hold 1")
        time.sleep(0.2)
        cpu_before = own_cpu_ns(run.pid)
        cost = ask(run, f"hold {blocks}")
        time.sleep(0.5)
        share = (own_cpu_ns(run.pid) - cpu_before) / blocks / cost
        peaks = tree_peak_bytes(run.pid)
        run.stdin.close()
        start = time.monotonic()
        while run.poll() is None:
            for pid, size in tree_peak_bytes(run.pid).items():
                peaks[pid] = max(size, peaks.get(pid, 0))
            time.sleep(0.002)
        return Holding(sum(peaks.values()), time.monotonic() - start, share)


def memory(setup: Setup) -> Iterator[Table]:
    """Each figure is net of a run with one block, and memory also of the untraced run's."""
    sizes = (MILLION, 10 * MILLION)
    tools = ("untraced", "memtrace-small-ring", "heaptrack", "valgrind")
    runs = {(t, size): hold_and_exit(setup, t, size) for t in tools for size in (1, *sizes)}

    def per_block(tool: str, size: int) -> float:
        return (runs[tool, size].peak_bytes - runs[tool, 1].peak_bytes) / size

    rows = [["Live blocks", "memtrace", "to heaptrack", "to valgrind"]]
    for size in sizes:
        ours, *peers = (per_block(tool, size) - per_block("untraced", size) for tool in tools[1:])
        rows.append([f"{size:,}", f"{ours:.0f} B", *(f"{ours / peer:.2f}" for peer in peers)])
    yield Table("Peak memory for each live block, the scan at exit included", rows)

    rows = [["Live blocks", "The scan at exit", "to valgrind", "Own CPU to the target's"]]
    for size in sizes:
        ours, theirs = (
            runs[tool, size].exit_seconds - runs[tool, 1].exit_seconds
            for tool in ("memtrace-small-ring", "valgrind")
        )
        share = runs["memtrace-small-ring", size].cpu_share
        rows.append([f"{size:,}", f"{ours:.2f} s", f"{ours / theirs:.2f}", f"{share:.2f}"])
    yield Table("memtrace's scan in those runs, and its own CPU time while the heap grows", rows)


def peak_with_children(setup: Setup, children: int) -> int:
    """memtrace's own high-water mark, up to its exit."""
    with running(setup, "memtrace", setup.workload) as run:
        assert run.stdin and run.stdout
        ask(run, f"hold {MILLION}")
        if children:
            ask(run, f"fork {children}")
        run.stdin.close()
        peak = 0
        # The report on 51 processes could fill the pipe, so it is read as it comes.
        with ThreadPoolExecutor() as pool:
            pool.submit(run.stdout.read)
            while run.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    peak = max(peak, memory_bytes(run.pid, "VmHWM"))
                time.sleep(0.002)
    scanned = sum(process["scan_pause_ns"] is not None for process in setup.dump()["processes"])
    if scanned != children + 1:
        raise RuntimeError(f"only {scanned} of {children + 1} processes were scanned")
    return peak


def forks(setup: Setup) -> Iterator[Table]:
    alone, family = (peak_with_children(setup, children) for children in (0, 50))
    rows = [
        ["Alone", "With 50 sleeping children", "Ratio"],
        [f"{alone / 2**20:.1f} MiB", f"{family / 2**20:.1f} MiB", f"{family / alone:.2f}"],
    ]
    yield Table("memtrace's peak for a process with a million blocks", rows)


def time_dense_exit(setup: Setup, tool: str, blocks: int) -> float:
    with running(setup, tool, setup.workload) as run:
        ask(run, f"dense {blocks}")
        start = time.monotonic()
        run.communicate()
        return time.monotonic() - start


def dense(setup: Setup) -> Iterator[Table]:
    """Each time is net of a run with one block. valgrind would take minutes for the larger heap."""
    small, large = 2**26 // 4096, 2**30 // 4096
    ours = {blocks: time_dense_exit(setup, "memtrace", blocks) for blocks in (1, small, large)}
    theirs = time_dense_exit(setup, "valgrind", small) - time_dense_exit(setup, "valgrind", 1)
    ours_small, ours_large = ours[small] - ours[1], ours[large] - ours[1]
    rows = [
        ["Heap", "memtrace", "to valgrind"],
        ["64 MiB", f"{ours_small:.2f} s", f"{ours_small / theirs:.2f}"],
        ["1 GiB", f"{ours_large:.2f} s", NOT_RUN],
    ]
    yield Table("The scan at exit of a heap full of pointers, in blocks of 4 KiB", rows)


def churn(setup: Setup) -> Iterator[Table]:
    rows = [["Pairs so far", "memtrace's anonymous memory"]]
    with running(setup, "memtrace", setup.workload) as run:
        for millions in range(1, 6):
            ask(run, f"churn {MILLION}")
            size = memory_bytes(run.pid, "RssAnon")
            rows.append([f"{millions} million", f"{size / 2**20:.1f} MiB"])
    yield Table("Under churn, with 50,000 blocks live", rows)


def time_attach(setup: Setup, tool: str, threads: int) -> float:
    script = (
        "import sys, threading, time, ssl\n"
        f"for _ in range({threads - 1}): threading.Thread(target=time.sleep, args=[60]).start()\n"
        "print('ready', flush=True); time.sleep(60)"
    )
    libc = setup.private_libc(tool)
    target = spawn(setup, ["/usr/bin/python3", "-c", script], LD_LIBRARY_PATH=str(libc.parent))
    read_until(target, "ready")
    setup.kernel_headers()
    start = time.monotonic()
    if tool == "memleak":
        tracer = attach_memleak(setup, target.pid, libc)
    else:
        tracer = spawn(setup, [setup.build / "memtrace", "-o", "/dev/null", "-p", target.pid])
        read_until(tracer, "memtrace: tracing")
    elapsed = time.monotonic() - start
    end(tracer)
    end(target)
    return elapsed


def attach(setup: Setup) -> Iterator[Table]:
    def seconds(tool: str, threads: int) -> float:
        return median(time_attach(setup, tool, threads) for _ in range(3))

    rows = [["Threads", "memtrace", "to memleak"]]
    for threads in (1, 64):
        ours = seconds("memtrace", threads)
        ratio = f"{ours / seconds('memleak', threads):.2f}" if setup.with_memleak else NOT_RUN
        rows.append([str(threads), f"{ours:.2f} s", ratio])
    yield Table("Attaching to python3, until every probe is live, as the median of 3 runs", rows)
