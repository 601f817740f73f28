"""What it costs to trace Python's objects, beside memray and tracemalloc."""

import contextlib
import shutil
import subprocess
import time
from statistics import median
from typing import Iterator

from .sampling import in_turns
from .speed import INPUTS
from .tables import Table
from .tools import Setup, ask, end, spawn, splice

LOOP = f"{INPUTS}/allocating.py"
DEPTHS = (5, 50)
EXACT_ROUNDS = 1_000_000
RUNS = 5
MEMRAY = "memray"
SAMPLED_VARIANTS = ("untraced", "untraced again", "idle hooks", "launched", "attached")


def find_python(setup: Setup) -> str:
    """Every tool gets the interpreter that conda-forge's memray is built for."""
    folder = setup.build / "bench/memray"
    if not (folder / "conda-meta").exists():
        if not shutil.which("micromamba"):
            raise RuntimeError("memray comes from conda-forge; install micromamba")
        packages = ["-c", "conda-forge", "python=3.13", "memray"]
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", folder, *packages], check=True)
    return str(folder / "bin/python")


def describe(python: str) -> str:
    program = "import platform, memray; print(platform.python_version(), memray.__version__)"
    return "Python {}, memray {}".format(
        *subprocess.check_output([python, "-c", program], text=True).split()
    )


def start(setup: Setup, command: list[object], workload: str) -> "subprocess.Popen[str]":
    return spawn(setup, [*command, workload], PYTHONMALLOC="")


def sampled_slowdowns(setup: Setup, python: str, workload: str, request: str) -> dict[str, float]:
    hooks = f"ctypes.PyDLL('{setup.build}/bench/idle_hooks.so').install()"
    commands: dict[str, list[object]] = {
        "launched": [setup.build / "memtrace", "--sample", "-o", "launched.json", "--", python],
        "idle hooks": [
            python,
            "-c",
            f"import ctypes, sys; {hooks}; exec(open(sys.argv[1]).read())",
        ],
    }
    with contextlib.ExitStack() as stack:
        runs = {}
        for variant in SAMPLED_VARIANTS:
            runs[variant] = start(setup, commands.get(variant, [python]), workload)
            stack.callback(end, runs[variant])
            ask(runs[variant], request)
        stack.callback(end, splice(setup, runs["attached"].pid))
        rounds = in_turns(SAMPLED_VARIANTS, lambda variant: ask(runs[variant], request), 1)
    return {each: median(turn[each] / turn["untraced"] for turn in rounds) for each in runs}


def sampled(setup: Setup, python: str) -> Table:
    loads = {f"the loop, {depth} deep": (LOOP, f"{depth} 50000") for depth in DEPTHS}
    loads["requests"] = (f"{INPUTS}/handling.py", "50")
    rows = [["", *loads], *([variant] for variant in SAMPLED_VARIANTS[1:])]
    for load in loads.values():
        runs = [sampled_slowdowns(setup, python, *load) for _ in range(RUNS)]
        for row in rows[1:]:
            added = [100 * (run[row[0]] - 1) for run in runs]
            row.append(f"{median(added):+.1f}% ({min(added):+.1f} to {max(added):+.1f})")
    return Table(f"Added time with `--sample`, as the median and the range of {RUNS} runs", rows)


def time_run(setup: Setup, command: list[object], depth: int) -> tuple[float, float]:
    """The nanoseconds of a round, and the seconds from start to exit."""
    began = time.monotonic()
    run = start(setup, command, LOOP)
    loop = ask(run, f"{depth} {EXACT_ROUNDS}")
    output, _ = run.communicate()
    if run.returncode:
        raise RuntimeError(f"{command} failed:\n{output}")
    return loop, time.monotonic() - began


def exact(setup: Setup, python: str, depth: int) -> Table:
    memray = [python, *"-m memray run -q -f -o memray.bin --trace-python-allocators".split()]
    commands: dict[str, list[object]] = {
        "untraced": [python],
        "memtrace": [setup.build / "memtrace", "-o", "dump.json", "--", python],
        MEMRAY: [*memray],
        "memray `--native`": [*memray, "--native"],
        "tracemalloc": [python, "-X", "tracemalloc"],
    }
    runs = [
        {tool: time_run(setup, commands[tool], depth) for tool in commands} for _ in range(RUNS)
    ]
    (process,) = setup.dump()["processes"]
    if process["dropped_events"] or process["pools"]["python"]["allocations"] < EXACT_ROUNDS:
        raise RuntimeError("memtrace did not see every object")

    def ratio(tool: str, peer: str, part: int) -> str:
        return f"{median(run[tool][part] / run[peer][part] for run in runs):.2f}"

    rows = [["", "A round", "to untraced", "to memray", "Start to exit", "to memray"]]
    for tool in commands:
        loop, whole = (median(run[tool][part] for run in runs) for part in (0, 1))
        rows.append([tool, f"{loop:,.0f} ns", ratio(tool, "untraced", 0), ratio(tool, MEMRAY, 0)])
        rows[-1] += [f"{whole:.2f} s", ratio(tool, MEMRAY, 1)]
    caption = f"Every object, {depth} frames deep, as the median of {RUNS} runs"
    return Table(f"{caption} ({describe(python)})", rows)


def python(setup: Setup) -> Iterator[Table]:
    interpreter = find_python(setup)
    yield sampled(setup, interpreter)
    for depth in DEPTHS:
        yield exact(setup, interpreter, depth)
