"""What a call of memtrace.h costs."""

import signal
from statistics import median
from typing import Iterator

from .tables import Table
from .tools import Setup, ask, end, read_until, spawn

TURNS = 21


def annotations(setup: Setup) -> Iterator[Table]:
    target = spawn(setup, [setup.build / "bench/annotated"])

    def added(kind: str, steps: int) -> float:
        return median(
            ask(target, f"{kind} {steps}") - ask(target, f"plain {steps}") for _ in range(TURNS)
        )

    try:
        rows = [["untraced", f"{added('single', 20_000_000):+.2f} ns"]]
        for way, via in (("by uprobes", "uprobes"), ("by the gate", "gate")):
            flags = ["--via", via, "-o", "dump.json", "-p", target.pid]
            tracer = spawn(setup, [setup.build / "memtrace", *flags])
            read_until(tracer, "memtrace: tracing")
            rows.append([way, f"{added('single', 5000):+,.0f} ns"])
            rows.append(
                [f"{way}, as `memtrace_alloc_many` for 500", f"{added('batch', 5000):+,.0f} ns"]
            )
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
        rows.append(["untraced, after memtrace has left", f"{added('single', 20_000_000):+.2f} ns"])
    finally:
        end(target)
    recorded = setup.dump()["processes"][0]["pools"]["arena"]["allocations"]
    if recorded != 2 * TURNS * 5000:
        raise RuntimeError(f"{recorded} blocks were recorded, which are not just the traced ones")
    yield Table(
        f"Added to the loop, as the median of {TURNS} turns",
        [["`memtrace_alloc`", "For each block"], *rows],
    )
