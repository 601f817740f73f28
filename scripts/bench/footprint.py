"""What memtrace itself needs: memory, and time to attach."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from .tools import (
    LIBC,
    Setup,
    ask,
    attach_memleak,
    end,
    memory_bytes,
    own_cpu_ns,
    print_table,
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


def memory(setup: Setup) -> None:
    """Each figure is net of a run with one block, and memory also of the untraced run's."""
    sizes = (MILLION, 10 * MILLION)
    tools = ("untraced", "memtrace", "heaptrack", "valgrind")
    runs = {(t, size): hold_and_exit(setup, t, size) for t in tools for size in (1, *sizes)}

    def per_block(tool: str, size: int) -> float:
        return (runs[tool, size].peak_bytes - runs[tool, 1].peak_bytes) / size

    rows = [["", "1 million", "10 million"]]
    for tool in tools[1:]:
        extra = [per_block(tool, size) - per_block("untraced", size) for size in sizes]
        rows.append([tool, *(f"{each:.1f} B" for each in extra)])
    shares = [f"{runs['memtrace', size].cpu_share:.3f}" for size in sizes]
    rows.append(["memtrace's own CPU to the target's", *shares])
    print_table("Peak memory for each live block, the scan at exit included", rows)

    rows = [["", "1 million", "10 million", "ratio"]]
    for tool in ("memtrace", "valgrind"):
        small, large = (runs[tool, n].exit_seconds - runs[tool, 1].exit_seconds for n in sizes)
        rows.append([tool, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}"])
    print_table("The scan at exit", rows)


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
        raise SystemExit(f"only {scanned} of {children + 1} processes were scanned")
    return peak


def forks(setup: Setup) -> None:
    alone, family = (peak_with_children(setup, children) for children in (0, 50))
    rows = [
        ["alone", "with 50 sleeping children", "ratio"],
        [f"{alone / 2**20:.1f} MiB", f"{family / 2**20:.1f} MiB", f"{family / alone:.2f}"],
    ]
    print_table("memtrace's peak for a process with a million blocks, every scan included", rows)


def time_dense_exit(setup: Setup, tool: str, blocks: int) -> float:
    with running(setup, tool, setup.workload) as run:
        ask(run, f"dense {blocks}")
        start = time.monotonic()
        run.communicate()
        return time.monotonic() - start


def dense(setup: Setup) -> None:
    """Each time is net of a run with one block. valgrind would take minutes for the larger heap."""
    small, large = 2**26 // 4096, 2**30 // 4096
    ours = {blocks: time_dense_exit(setup, "memtrace", blocks) for blocks in (1, small, large)}
    theirs = time_dense_exit(setup, "valgrind", small) - time_dense_exit(setup, "valgrind", 1)
    ours_small, ours_large = ours[small] - ours[1], ours[large] - ours[1]
    rows = [
        ["", "memtrace", "valgrind", "ratio"],
        ["64 MiB", f"{ours_small:.2f} s", f"{theirs:.2f} s", f"{ours_small / theirs:.2f}"],
        ["1 GiB", f"{ours_large:.2f} s", "", ""],
    ]
    print_table("The scan at exit of a heap full of pointers, in blocks of 4 KiB", rows)


def churn(setup: Setup) -> None:
    rows = [["pairs so far", "anonymous memory", "to the first"]]
    with running(setup, "memtrace", setup.workload) as run:
        sizes = []
        for millions in range(1, 6):
            ask(run, f"churn {MILLION}")
            sizes.append(memory_bytes(run.pid, "RssAnon"))
            ratio = sizes[-1] / sizes[0]
            rows.append([f"{millions} million", f"{sizes[-1] / 2**20:.1f} MiB", f"{ratio:.2f}"])
    print_table("memtrace under churn, with 50,000 blocks live", rows)


def time_attach(setup: Setup, tool: str, threads: int) -> float:
    script = (
        "import sys, threading, time, ssl\n"
        f"for _ in range({threads - 1}): threading.Thread(target=time.sleep, args=[60]).start()\n"
        "print('ready', flush=True); time.sleep(60)"
    )
    target = spawn(setup, ["/usr/bin/python3", "-c", script])
    read_until(target, "ready")
    setup.kernel_headers()
    start = time.monotonic()
    if tool == "memleak":
        tracer = attach_memleak(setup, target.pid, LIBC)
    else:
        tracer = spawn(setup, [setup.build / "memtrace", "-o", "/dev/null", "-p", target.pid])
        read_until(tracer, "memtrace: tracing")
    elapsed = time.monotonic() - start
    end(tracer)
    end(target)
    return elapsed


def attach(setup: Setup) -> None:
    rows = [["threads", "memtrace", "memleak", "ratio"]]
    for threads in (1, 64):
        ours, theirs = (
            median(time_attach(setup, tool, threads) for _ in range(3))
            for tool in ("memtrace", "memleak")
        )
        rows.append([str(threads), f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"])
    print_table("Attaching to python3, until every probe is live", rows)
