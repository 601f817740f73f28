import argparse
import os
import platform
import tempfile
from pathlib import Path
from typing import Callable

from . import annotated, footprint, pauses, sampling, speed, system, views
from .tools import Setup

SECTIONS: dict[str, Callable[[Setup], None]] = {
    "loop": speed.loop,
    "programs": speed.programs,
    "processes": speed.processes,
    "overhead": speed.overhead,
    "limit": speed.limit,
    "memory": footprint.memory,
    "forks": footprint.forks,
    "dense": footprint.dense,
    "pause": pauses.pause,
    "churn": footprint.churn,
    "attach": footprint.attach,
    "report": views.report,
    "page": views.page,
    "top": views.top,
    "gate": sampling.gate,
    "sampled": sampling.sampled_programs,
    "estimates": sampling.estimates,
    "agreement": sampling.agreement,
    "annotations": annotated.annotations,
    "daemon": system.idle_daemon,
    "crowd": system.crowd,
    "brief": system.brief,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH=...")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    if set(arguments.sections) - set(SECTIONS):
        parser.error(f"the sections are: {', '.join(SECTIONS)}")
    if os.geteuid() != 0:
        parser.error("the benchmark needs root; run `sudo make bench`")
    if not Path("/usr/sbin/memleak-bpfcc").exists():
        parser.error("the peers are missing; run `scripts/setup bench`")

    print(f"Linux {platform.release()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(prefix="memtrace-bench-") as scratch:
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](Setup(arguments.build.resolve(), Path(scratch)))


main()
