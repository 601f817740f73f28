"""What memtrace itself needs: memory, and time to attach."""

import time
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
