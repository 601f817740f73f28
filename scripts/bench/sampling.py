"""What sampling costs, and how true its estimates are."""

import contextlib
import json
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean, median
from typing import Any, Callable, Iterator

from .speed import INPUTS
from .tables import Table
from .tools import Setup, ask, end, read_until, spawn, splice, tell

Process = subprocess.Popen[str]

JEMALLOC = "libjemalloc.so.2"
HEAVY = ["/usr/bin/clang++", "-std=c++17", "-O2", "-c", f"{INPUTS}/heavy.cc", "-o", "/dev/null"]
QUERY = (
    "CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT); WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL"
    " SELECT x+1 FROM c WHERE x<20000) INSERT INTO t SELECT x, printf('%d-%x', x*7919%10007, x)"
    " FROM c; CREATE INDEX i ON t(b); DROP TABLE t; SELECT 'done';"
)

# Each variant, and the one that it is compared with. A second untraced run shows the noise.
BASELINES = {
    "untraced again": "untraced",
    "preloaded, asleep": "untraced",
    "spliced, asleep": "untraced",
    "preloaded": "untraced",
    "spliced": "untraced",
    "heaptrack": "untraced",
    "jemalloc prof:true": "jemalloc",
}
VARIANTS = ("untraced", "jemalloc", *BASELINES)

# Where a process's code happens to lie changes its speed by a percent, so these run several times.
REPEATED = ("untraced", "untraced again", "preloaded", "spliced")
RUNS = 9

Variants = tuple[str, ...]


def prefix(setup: Setup, variant: str) -> list[object]:
    prefixes: dict[str, list[object]] = {
        "jemalloc": ["env", f"LD_PRELOAD={JEMALLOC}"],
        "jemalloc prof:true": ["env", f"LD_PRELOAD={JEMALLOC}", "MALLOC_CONF=prof:true"],
        "preloaded, asleep": ["env", f"LD_PRELOAD={setup.build}/libmemtrace-gate.so"],
        "preloaded": [setup.build / "memtrace", "--sample", "-o", "dump.json", "--"],
        "heaptrack": ["heaptrack", "-o", "heaptrack-data"],
    }
    return prefixes.get(variant, [])


def splice_if_asked(setup: Setup, variant: str, pid: int, stack: contextlib.ExitStack) -> None:
    """A memtrace that is killed leaves the gate in place, asleep."""
    if variant.startswith("spliced"):
        tracer = splice(setup, pid)
        if variant == "spliced":
            stack.callback(end, tracer)
        else:
            end(tracer)


@contextlib.contextmanager
def started(
    setup: Setup,
    variants: Variants,
    command: Callable[[str], list[str]],
    wait_until_ready: Callable[[Process], object],
) -> Iterator[dict[str, Process]]:
    with contextlib.ExitStack() as stack:
        runs = {}
        for variant in variants:
            runs[variant] = spawn(setup, [*prefix(setup, variant), *command(variant)])
            stack.callback(end, runs[variant])
            wait_until_ready(runs[variant])
            splice_if_asked(setup, variant, runs[variant].pid, stack)
        yield runs


def in_turns(
    variants: Variants, turn: Callable[[str], float], seconds: float
) -> list[dict[str, float]]:
    """Short turns in changing order, until the untraced variant has had this long."""
    rounds: list[dict[str, float]] = []
    spent = 0.0
    while spent < seconds:
        shift = len(rounds) % len(variants)
        order = variants[shift:] + variants[:shift]
        rounds.append({})
        for variant in order if len(rounds) % 2 else reversed(order):
            start = time.monotonic()
            rounds[-1][variant] = turn(variant) or time.monotonic() - start
            spent += time.monotonic() - start if variant == "untraced" else 0
    return rounds


def gate(setup: Setup) -> Iterator[Table]:
    """What a pair costs untraced and under heaptrack is left to the table of `loop`."""
    rows = [["", "1 thread", "to heaptrack", "2 threads", "to heaptrack"]]
    rows += [[variant] for variant in BASELINES if variant != "heaptrack"]
    with started(
        setup, VARIANTS, lambda _: setup.workload, lambda run: ask(run, "loop 1 1")
    ) as runs:
        for threads in (1, 2):

            def turn(variant: str) -> float:
                pairs = 30_000 if variant == "heaptrack" else 1_500_000
                return ask(runs[variant], f"loop {threads} {pairs}")

            rounds = in_turns(VARIANTS, turn, 2)
            added = {
                variant: median(each[variant] - each[base] for each in rounds)
                for variant, base in BASELINES.items()
            }
            for row in rows[1:]:
                cost = added[row[0]]
                row += [f"{cost:+.1f} ns", f"{cost / added['heaptrack']:.4f}"]
    yield Table("Added to a malloc/free pair, as the median of the turns", rows)


def slowdowns(rounds: list[dict[str, float]]) -> dict[str, float]:
    compared = [variant for variant in rounds[0] if variant in BASELINES]
    return {v: median(each[v] / each[BASELINES[v]] for each in rounds) for v in compared}


def redis_command(setup: Setup, socket: str) -> list[str]:
    server = setup.scratch / "redis-server"
    if not server.exists():
        server.symlink_to("/usr/bin/redis-check-rdb")
    return [str(server), "--port", "0", "--save", "", "--unixsocket", socket]


def wait_for_redis(server: Process) -> None:
    while "ready to accept" not in read_until(server, ""):
        continue


def time_redis(setup: Setup, variants: Variants) -> dict[str, float]:
    """Debian's Redis has jemalloc in any case."""
    load = "-q -t set -d 200 -r 100000 -n 8000 -P 16 -c 8".split()

    def socket(variant: str) -> str:
        return f"{setup.scratch}/redis-{VARIANTS.index(variant)}"

    def turn(variant: str) -> float:
        command = ["redis-benchmark", "-s", socket(variant), *load]
        subprocess.run(command, check=True, capture_output=True)
        return 0

    with started(
        setup, variants, lambda variant: redis_command(setup, socket(variant)), wait_for_redis
    ):
        return slowdowns(in_turns(variants, turn, 5))


def time_sqlite(setup: Setup, variants: Variants) -> dict[str, float]:
    def turn(variant: str) -> float:
        tell(runs[variant], QUERY)
        read_until(runs[variant], "done")
        return 0

    def greet(run: Process) -> None:
        tell(run, "SELECT 'done';")
        read_until(run, "done")

    with started(setup, variants, lambda _: ["/usr/bin/sqlite3", ":memory:"], greet) as runs:
        return slowdowns(in_turns(variants, turn, 5))


def find_compiler(timer: Process) -> int:
    """Its pid, as soon as it has its libraries."""
    while True:
        for child in Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text().split():
            if "libLLVM" in Path(f"/proc/{child}/maps").read_text():
                return int(child)
        time.sleep(0.005)


def time_clang(setup: Setup, variants: Variants) -> dict[str, float]:
    """It cannot take turns, so each pair shares one core, and their CPU times are compared."""

    def ratio(variant: str, base: str) -> float:
        timer = ["taskset", "-c", "0", "/usr/bin/time", "-f", "cpu %U %S"]
        # They start together, or each would run alone for a while, at another speed of the host.
        barrier = ["sh", "-c", 'echo ready; read go; exec "$@"', "sh"]
        runs = [
            spawn(setup, [*barrier, *timer, *prefix(setup, each), *HEAVY])
            if each == "heaptrack"
            else spawn(setup, [*prefix(setup, each), *barrier, *timer, *HEAVY])
            for each in (variant, base)
        ]
        for run in runs:
            read_until(run, "ready")
        with contextlib.ExitStack() as stack:
            for run in runs:
                tell(run, "")
            if variant.startswith("spliced"):
                splice_if_asked(setup, variant, find_compiler(runs[0]), stack)
            seconds = [sum(map(float, read_until(run, "cpu ").split()[1:])) for run in runs]
        for run in runs:
            run.communicate()
        if seconds[1] < 5:
            print(f"bench: clang++ ran for only {seconds[1]:.1f} s", file=sys.stderr)
        return seconds[0] / seconds[1]

    return {each: ratio(each, BASELINES[each]) for each in variants if each in BASELINES}


def sampled_programs(setup: Setup) -> Iterator[Table]:
    timings = {"redis-server": time_redis, "sqlite3": time_sqlite, "clang++": time_clang}
    rows = [["", *timings], *([variant] for variant in BASELINES)]
    for timing in timings.values():
        runs = [timing(setup, REPEATED if run else VARIANTS) for run in range(RUNS)]
        for row in rows[1:]:
            losses = [100 * (run[row[0]] - 1) for run in runs if row[0] in run]
            spread = f" ({min(losses):+.1f} to {max(losses):+.1f})" if len(losses) > 1 else ""
            row.append(f"{median(losses):+.1f}%{spread}")
    yield Table(
        f"Added time. A figure with a range is the median of {RUNS} runs, the others are of one",
        rows,
    )


def launch(setup: Setup) -> Iterator[Table]:
    def start_up(variant: str) -> float:
        command = [*prefix(setup, variant), "/usr/bin/time", "-f", "wall %e", HEAVY[0], "--version"]
        start = time.monotonic()
        output = spawn(setup, command).communicate()[0]
        own[variant].append(float(output.split("wall ")[1].split()[0]))
        return time.monotonic() - start

    own: dict[str, list[float]] = {"untraced": [], "preloaded": []}
    whole = {variant: median(start_up(variant) for _ in range(5)) for variant in own}
    added = [
        median(own["preloaded"]) - median(own["untraced"]),
        whole["preloaded"] - whole["untraced"],
    ]
    yield Table(
        "Added to `clang++ --version` by a sampled launch, as the median of 5 runs",
        [["To the command's own time", "In all"], [f"{seconds:.2f} s" for seconds in added]],
    )


def traced(setup: Setup, flags: list[str], command: list[str], seed: int) -> Any:
    memtrace = [setup.build / "memtrace", "--no-scan", "-o", "dump.json", *flags, "--", *command]
    spawn(setup, memtrace, MEMTRACE_SEED=str(seed)).communicate()
    return setup.dump()


def spliced_step(setup: Setup, command: list[str], seed: int) -> Any:
    target = spawn(setup, command)
    read_until(target, "ready")
    tracer = splice(setup, target.pid, MEMTRACE_SEED=str(seed))
    tell(target, "")
    read_until(target, "done")
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()
    end(target)
    return setup.dump()


def estimates(setup: Setup) -> Iterator[Table]:
    truth = 64 << 20
    sampled, spliced = (f"{setup.build}/fixtures/{name}" for name in ("sampled", "spliced"))
    sizes = {
        "hold_small": ("16 B", 16),
        "hold_medium": ("4 KiB", 4096),
        "hold_large": ("4 MiB", 4 << 20),
    }
    runs: list[tuple[str, Callable[[int], Any], dict[str, tuple[str, int]]]] = [
        (
            "preloaded",
            lambda seed: traced(setup, ["--sample"], [sampled, "sizes", "64"], seed),
            sizes,
        ),
        (
            "spliced",
            lambda seed: spliced_step(setup, [sampled, "later", "sizes", "64"], seed),
            sizes,
        ),
        (
            "spliced, 8,192 threads",
            lambda seed: spliced_step(setup, [spliced, "crowd", "8192", "64"], seed),
            {"hold_share": ("64 B", 64)},
        ),
    ]
    rows = [
        ["Gate", "Blocks of", "Mean bytes to the truth", "Mean blocks", "The 95% range held it"]
    ]
    for way, run, functions in runs:
        sites: dict[str, list[Any]] = {name: [] for name in functions}
        for seed in range(100):
            dump = run(seed)
            for site in dump["processes"][0]["sites"]:
                if site["stack"]:
                    sites.get(dump["frames"][site["stack"][0]]["function"], []).append(site)
        for name, (label, size) in functions.items():
            errors = [site["error"] for site in sites[name]]
            held = sum(
                each["live_bytes_low"] <= truth <= each["live_bytes_high"] for each in errors
            )
            bytes_ratio = mean(site["live_bytes"] for site in sites[name]) / truth
            blocks_ratio = mean(site["live_blocks"] for site in sites[name]) * size / truth
            rows.append(
                [
                    way,
                    label,
                    f"{bytes_ratio:.3f}",
                    f"{blocks_ratio:.3f}",
                    f"{held} of {len(errors)}",
                ]
            )
    yield Table("Estimates of 64 MiB at each size, over 100 seeds", rows)


def largest_lines(setup: Setup, key: str) -> list[tuple[str, int]]:
    """A diff against nothing lists each line with its weight."""
    (setup.scratch / "empty.json").write_text('{"format":"memtrace","version":1,"processes":[]}')
    command = [f"{setup.build}/memtrace", "diff", "empty.json", "dump.json", "-f", "json"]
    output = subprocess.check_output([*command, "--sort", key], cwd=setup.scratch)
    dump = setup.dump()
    weights: Counter[str] = Counter()
    for change in json.loads(output)["changes"]:
        stack = dump["processes"][0]["sites"][change["new"]["site"] - 1]["stack"]
        frames = [dump["frames"][index] for index in stack]
        frame = next(
            f
            for f in frames
            if (f["function"], f["module"]) == (change["function"], change["module"])
        )
        weights[f"{frame['function'] or ''} {frame['line'] or frame['offset']}"] += change["change"]
    return weights.most_common(6)


def trace_redis(setup: Setup, flags: list[str]) -> None:
    memtrace = [setup.build / "memtrace", "--no-scan", "-o", "dump.json", *flags, "--"]
    server = spawn(setup, [*memtrace, *redis_command(setup, "socket")], MEMTRACE_SEED="1")
    wait_for_redis(server)
    load = "-q -t set,lpush,hset,zadd,sadd -d 200 -r 100000000 -n 300000 -P 32"
    for command in (f"redis-benchmark -s socket {load}", "redis-cli -s socket shutdown"):
        subprocess.run(command.split(), cwd=setup.scratch, check=True, capture_output=True)
    server.communicate()


def agreement(setup: Setup) -> Iterator[Table]:
    programs: dict[str, Callable[[list[str]], object]] = {
        "redis-server": lambda flags: trace_redis(setup, flags),
        "clang++": lambda flags: traced(setup, flags, HEAVY, 1),
    }
    rows = [["", "Interval", "In both lists", "The six largest of the exact run, in MiB"]]
    for name, trace in programs.items():
        trace([])
        exact = largest_lines(setup, "peak")
        weights = ", ".join(f"{weight / 2**20:.1f}" for _, weight in exact)
        for interval in ("512K", "16K"):
            trace([f"--sample={interval}"])
            same = dict(exact[:5]).keys() & dict(largest_lines(setup, "peak")[:5]).keys()
            rows.append([name, interval, f"{len(same)} of 5", weights])
    yield Table("The five largest sites at the peak, sampled against exact", rows)
