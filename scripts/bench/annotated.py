"""What a call of memtrace.h costs."""

import signal
from statistics import median

from .tools import Setup, ask, end, print_table, read_until, spawn


def annotations(setup: Setup) -> None:
    target = spawn(setup, [setup.build / "bench/annotated"])

    def added(kind: str, steps: int) -> float:
        return median(
            ask(target, f"{kind} {steps}") - ask(target, f"plain {steps}") for _ in range(21)
        )

    try:
        rows = [["untraced", f"{added('single', 20_000_000):+.2f} ns"]]
        tracer = spawn(setup, [setup.build / "memtrace", "-o", "dump.json", "-p", target.pid])
        read_until(tracer, "memtrace: tracing")
        rows.append(["traced", f"{added('single', 5000):+,.0f} ns"])
        rows.append(["traced, in batches of 500", f"{added('batch', 5000):+,.0f} ns"])
        tracer.send_signal(signal.SIGINT)
        tracer.communicate()
        rows.append(["untraced again", f"{added('single', 20_000_000):+.2f} ns"])
    finally:
        end(target)
    recorded = setup.dump()["processes"][0]["pools"]["arena"]["allocations"]
    rows.append(["blocks recorded beyond the traced ones", str(recorded - 2 * 21 * 5000)])
    print_table(
        "Announcing a block of a pool, against the same loop without", [["", "added"], *rows]
    )
