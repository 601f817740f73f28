"""What memtrace itself needs: memory, and time to attach."""

import time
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


def memory(setup: Setup) -> None:
    """Growth of the high-water mark of a tool's processes, less that of the untraced run."""
    tools = ("untraced", "memtrace", "heaptrack", "valgrind")
    growth: dict[str, list[float]] = {tool: [] for tool in tools}
    shares = []
    for tool in tools:
        with running(setup, tool, setup.workload) as run:
            ask(run, "hold 1")
            time.sleep(0.5)
            base = tree_peak_bytes(run.pid)
            for more, total in ((MILLION, MILLION), (9 * MILLION, 10 * MILLION)):
                cpu_before = own_cpu_ns(run.pid)
                cost = ask(run, f"hold {more}")
                time.sleep(1)
                growth[tool].append((tree_peak_bytes(run.pid) - base) / total)
                if tool == "memtrace":
                    shares.append(f"{(own_cpu_ns(run.pid) - cpu_before) / more / cost:.3f}")

    rows = [["", "1 million", "10 million"]]
    for tool in tools[1:]:
        extra = [mine - plain for mine, plain in zip(growth[tool], growth["untraced"])]
        rows.append([tool, *(f"{each:.1f} B" for each in extra)])
    rows.append(["memtrace's own CPU to the target's", *shares])
    print_table("Memory for each live block", rows)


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
