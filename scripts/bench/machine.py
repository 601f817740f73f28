"""Describes the machine. The text stays the same from one run on it to the next."""

import os
import platform
import subprocess
from pathlib import Path

from .tables import Table

# The Debian package of each peer, and of each program that is measured.
PEERS = {
    "bcc's memleak": "bpfcc-tools",
    "heaptrack": "heaptrack",
    "valgrind": "valgrind",
    "LeakSanitizer": "liblsan0",
    "jemalloc": "libjemalloc2",
    "YAJL": "libyajl2",
}
PROGRAMS = {
    "glibc": "libc6",
    "sqlite3": "sqlite3",
    "python3": "python3",
    "clang++": "clang",
    "Redis": "redis-tools",
}


def upstream_version(package: str) -> str:
    command = ["dpkg-query", "-W", "-f", "${Version}\n", package]
    versions = subprocess.run(command, capture_output=True, text=True).stdout.split()
    # Debian adds an epoch in front, and its own revisions behind.
    return versions[0].split(":")[-1].split("-")[0].split("+")[0] if versions else "(missing)"


def versions(packages: dict[str, str]) -> str:
    return ", ".join(f"{name} {upstream_version(package)}" for name, package in packages.items())


def processor() -> str:
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    # A hypervisor may hide the exact name, but not the numbers of the family and the model.
    model = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    place = ", in a virtual machine" if "hypervisor" in facts["flags"].split() else ""
    return f"{len(os.sched_getaffinity(0))} CPUs of {model}{place}"


def describe_briefly() -> str:
    return f"Measured on {processor()}, with Linux {platform.release()}."


def describe() -> Table:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    rows = [
        ["Part", "Description"],
        ["processor", processor()],
        ["memory", f"{memory / 2**30:.0f} GiB"],
        ["system", f"{system}, Linux {platform.release()}"],
        ["peers", versions(PEERS)],
        ["programs", versions(PROGRAMS)],
    ]
    return Table("The tables are from this machine, unless they name another", rows)
