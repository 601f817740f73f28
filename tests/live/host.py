"""A machine in small: a pid namespace, in which memtrace may trace all that it sees."""

import os
import re
import time
from pathlib import Path

from harness import Child, Lab, read_line, wait_until


class Resident(Child):
    """nsenter, and the process that it has started in the namespace."""

    @property
    def outer_pid(self):
        wait_until(self.children)
        return self.children()[0]

    @property
    def inner_pid(self):
        status = Path(f"/proc/{self.outer_pid}/status").read_text()
        return int(re.search(r"^NSpid:.*\t(\d+)$", status, re.M)[1])

    def send_signal(self, number):
        os.kill(self.outer_pid, number)

    def wait_for_log(self, pattern):
        self.log = getattr(self, "log", "")
        while True:
            line = read_line(self.stderr)
            self.log += line
            assert line, f"no {pattern} in\n{self.log}"
            if found := re.search(pattern, line):
                return found


class Host(Lab):
    def __init__(self, lab):
        super().__init__(lab.folder)
        self.environment, self.children = lab.environment, lab.children
        self.writes_dumps, self.checked_files = True, lab.checked_files
        init = ["sh", "-c", "echo ready; while :; do sleep 1000 & wait; done"]
        unshare = lab.start_ready(["unshare", "-pf", "--mount-proc", "--kill-child", *init])
        (pid,) = unshare.children()
        self.entry = ["nsenter", "-t", pid, "-p", "-m", f"--wd={self.folder}"]

    def start(self, command, **options):
        self.children.append(Resident([*self.entry, *command], self, **options))
        return self.children[-1]

    def select(self, *flags):
        tracer = self.memtrace("-o", "dump.json", *flags)
        tracer.wait_for_log("^memtrace: tracing")
        return tracer

    def daemon(self, *flags):
        daemon = self.memtrace("daemon", "--dump-dir", "dumps", *flags)
        daemon.wait_for_log("watching")
        return daemon

    def dumps(self):
        return sorted((self.folder / "dumps").glob("*.json"))


class Cgroup:
    """A group with the memory controller, in either version."""

    def __init__(self, name):
        root = Path("/sys/fs/cgroup")
        self.is_unified = (root / "cgroup.controllers").exists()
        if self.is_unified:
            (root / "cgroup.subtree_control").write_text("+memory")
        self.folder = (root if self.is_unified else root / "memory") / name
        self.folder.mkdir()

    def holding(self, command):
        return ["sh", "-c", f'echo $$ > {self.folder}/cgroup.procs && exec "$@"', "sh", *command]

    def limit(self, size):
        name = "memory.max" if self.is_unified else "memory.limit_in_bytes"
        (self.folder / name).write_text(str(size))
        for swap in ("memory.swap.max", "memory.swappiness"):
            if (self.folder / swap).exists():
                (self.folder / swap).write_text("0")

    def remove(self):
        while (self.folder / "cgroup.procs").read_text():
            time.sleep(0.01)
        self.folder.rmdir()
