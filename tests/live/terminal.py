"""A real terminal, to type into and read from."""

import re
import shlex
import subprocess
import time
from pathlib import Path

from harness import MEMTRACE, PATIENCE, is_listening, wait_until


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, lab):
        self.lab = lab
        lab.environment.update(LC_ALL="C.UTF-8", TMPDIR=str(lab.folder), HISTFILE="")
        lab.environment.pop("NO_COLOR", None)
        lab.start(["tmux", "-u", "-S", "tmux", "-f", "/dev/null", "-D"])
        wait_until(lambda: is_listening(lab.folder / "tmux"))
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env", "PS1=ready> ", "bash", "--norc")
        self.shell = int(self.ask("pane_pid"))
        self.expect("ready>")

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-N", "-S", "tmux", *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=self.lab.folder, env=self.lab.environment, text=True
        )

    def ask(self, variable):
        return self.tmux("display", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            time.sleep(0.1 if key == "Escape" else 0)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern, *flags):
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, text := self.text(*flags), re.M)):
            assert time.monotonic() < deadline, f"no {pattern} in\n{text.rstrip()}"
            time.sleep(0.02)
        return found

    def start(self, *arguments, prefix=""):
        command = shlex.join(
            map(str, [MEMTRACE, "top", "--refresh", "250ms", "-o", "dump.json", *arguments])
        )
        self.press(f"stty -g > modes; {prefix} {command}", "Enter")
        self.expect("q:Quit")
        (self.pid,) = self.jobs()

    def jobs(self):
        listing = Path(f"/proc/{self.shell}/task/{self.shell}/children")
        return [int(pid) for pid in listing.read_text().split()] if listing.exists() else []

    def expect_restored(self, status=None):
        wait_until(lambda: self.ask("alternate_on") + self.ask("cursor_flag") == "01")
        self.expect(r"ready>\s*\Z")
        self.press('echo "status $? $(stty -g | cmp - modes && echo same)"', "Enter")
        assert status in (None, int(self.expect(r"^status (\d+) same")[1]))

    def rows(self):
        return re.findall(r"^.*[ ↑^](\w+)  service.cc:\d+", self.text().split("SITE")[1], re.M)

    def selection(self):
        return self.expect(r"^.*\x1b\[(?:0;)?(?:46|7)m.*?(\w+)  service.cc", "-e")[1]
