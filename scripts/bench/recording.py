"""The gate in exact mode: a server under load, the move to the gate, and the gate's memory."""

import signal
import subprocess
import time
from statistics import median
from typing import Iterator

from .sampling import Process, redis_command, wait_for_redis
from .tables import Table
from .tools import Setup, ask, end, memory_bytes, own_cpu_ns, read_until, spawn, tell

ROUNDS = 9
REQUESTS = 100_000
WAYS: dict[str, list[str]] = {"default options": [], "`--via uprobes`": ["--via", "uprobes"]}


def attach(setup: Setup, pid: int, flags: list[str], dump: str = "dump.json") -> Process:
    tracer = spawn(setup, [setup.build / "memtrace", *flags, "-o", dump, "-p", pid])
    read_until(tracer, "memtrace: tracing")
    return tracer


def finish(tracer: Process) -> None:
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()


def argument_allocations(setup: Setup, name: str) -> tuple[int, int]:
    """Each request has three arguments, and each of those one object. Returns the drops too."""
    dump = setup.dump(name)
    (process,) = dump["processes"]
    makers = {"createObject", "createRawStringObject", "createEmbeddedStringObject"}
    count = 0
    for site in process["sites"]:
        functions = {dump["frames"][index]["function"] for index in site["stack"]}
        if "processMultibulkBuffer" in functions and functions & makers:
            count += site["allocations"]
    return count, process["dropped_events"]


def redis(setup: Setup) -> Iterator[Table]:
    load = f"-q -t set -d 20 -r 100000 -n {REQUESTS} -P 16 -c 8".split()
    servers = [spawn(setup, redis_command(setup, f"socket-{i}")) for i in range(1 + len(WAYS))]

    def cpu_ns(index: int) -> float:
        before = own_cpu_ns(servers[index].pid)
        command = ["redis-benchmark", "-s", f"socket-{index}", *load]
        subprocess.run(command, cwd=setup.scratch, check=True, capture_output=True)
        return (own_cpu_ns(servers[index].pid) - before) / REQUESTS

    for index, server in enumerate(servers):
        wait_for_redis(server)
        cpu_ns(index)
    tracers = [
        attach(setup, server.pid, flags, f"dump-{index}.json")
        for index, (server, flags) in enumerate(zip(servers[1:], WAYS.values()), 1)
    ]
    rounds = [[cpu_ns(index) for index in range(len(servers))] for _ in range(ROUNDS)]
    rows = [["", "CPU for a request", "to untraced", "Arguments' objects", "Dropped events"]]
    rows.append(["untraced", f"{median(each[0] for each in rounds):,.0f} ns", "1.00", "", ""])
    for index, (way, tracer) in enumerate(zip(WAYS, tracers), 1):
        finish(tracer)
        count, dropped = argument_allocations(setup, f"dump-{index}.json")
        cost = median(each[index] for each in rounds)
        ratio = median(each[index] / each[0] for each in rounds)
        rows.append([way, f"{cost:,.0f} ns", f"{ratio:.2f}", f"{count:,}", f"{dropped:,}"])
    yield Table(
        f"Attached to Redis, as the median of {ROUNDS} rounds of {REQUESTS:,} requests", rows
    )


def time_move(setup: Setup, is_attached: bool) -> float:
    """From the start of a load until a pair costs less than half of what it does with probes."""
    command = [] if is_attached else [setup.build / "memtrace", "-o", "dump.json", "--"]
    target = spawn(setup, [*command, *setup.workload])
    ask(target, "loop 1 1")
    tracer = attach(setup, target.pid, []) if is_attached else target
    time.sleep(0.3)
    start = time.monotonic()
    probed = ask(target, "loop 1 1000")
    while ask(target, "loop 1 1000") > probed / 2:
        continue
    elapsed = time.monotonic() - start
    end(tracer)
    end(target)
    return elapsed


def handover(setup: Setup) -> Iterator[Table]:
    rows = [["", "Median", "Longest"]]
    for name, is_attached in (("attached", True), ("launched", False)):
        times = [1000 * time_move(setup, is_attached) for _ in range(ROUNDS)]
        rows.append([name, f"{median(times):.0f} ms", f"{max(times):.0f} ms"])
    yield Table(f"Until the probes are gone from a busy process, in {ROUNDS} runs", rows)


def resident_with_threads(setup: Setup, threads: int, is_traced: bool) -> tuple[int, int]:
    """Its private bytes and its shared ones, once every thread has made its calls."""
    target = spawn(setup, [setup.build / "fixtures/recorded", "later", "crowd", threads])
    read_until(target, "ready")
    tracer = attach(setup, target.pid, ["--via", "gate"]) if is_traced else target
    tell(target, "")
    read_until(target, "ready")
    sizes = memory_bytes(target.pid, "RssAnon"), memory_bytes(target.pid, "RssShmem")
    end(tracer)
    end(target)
    return sizes


def gate_memory(setup: Setup) -> Iterator[Table]:
    rows = [["Threads", "Private", "Shared with memtrace"]]
    for threads in (1, 2000):
        traced, plain = (resident_with_threads(setup, threads, each) for each in (True, False))
        rows.append(
            [f"{threads:,}", *(f"{(a - b) / 2**20:.1f} MiB" for a, b in zip(traced, plain))]
        )
    yield Table("Resident memory that the gate adds to a process", rows)
