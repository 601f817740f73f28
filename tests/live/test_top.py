"""memtrace top, in tmux and without a terminal."""

import os
import re
import shlex
import signal
import time

import pytest
from harness import (
    MEMTRACE,
    PATIENCE,
    Dump,
    fixture,
    is_probed,
    read_line,
    status_field,
    wait_until,
)
from terminal import Terminal


@pytest.fixture
def top(lab, terminal):
    """Attached to a service that keeps growing."""
    terminal.target = lab.start_ready(fixture("service", "serve", "forever"))
    terminal.start("-p", terminal.target.pid)
    terminal.expect("No allocation has been seen yet")
    terminal.target.stdin.write(b"\n")
    terminal.expect("↑cache_page")
    return terminal


def test_the_first_screen_names_the_line(top):
    top.expect(r"^heap \S+M [▁-█]{20}  peak \S+M  mapped \S+  resident \S+M$")
    top.expect(r"^alloc/s [1-9]\d*  dropped 0  est. overhead \S+%( \(.* slower.*\))?$")
    top.expect(r"^! blocks from before the attach")
    top.expect(rf"^ +{top.target.pid} .* service serve forever$")
    top.expect(r"LIVE▼  GROWTH  BLOCKS  ALLOC/s  PEAK  SITE")
    top.expect(r"^ *\S+M +\+\S+M/s +\d+ +\d+ +\S+% ↑cache_page  service.cc:34$")
    top.expect(r"^\| \(\*page_cache\)\[id\] = ")
    top.press("q")
    top.expect_restored(0)
    assert "GROWING" in top.text("-S", "-") and top.lab.dump().total(
        "live_bytes", "cache_page(int)"
    )
    assert not is_probed(top.target.pid)


def test_sorting_filtering_and_the_selection(top):
    assert top.rows() == ["cache_page", "remember_recent", "log_request"]
    top.press("End")
    wait_until(lambda: top.selection() == "log_request")
    top.press("I")
    top.expect("LIVE▲")
    assert top.rows()[0] == top.selection() == "log_request"
    top.press("<")
    top.expect("SITE▲")
    assert top.rows() == ["cache_page", "log_request", "remember_recent"]
    assert top.selection() == "log_request"

    top.press("F4", "RECx", "BSpace", "Enter")
    top.expect("filter: REC$")
    assert top.rows() == ["remember_recent"]
    top.press("Escape")
    wait_until(lambda: len(top.rows()) == 3)


def test_the_stack_and_the_other_pages(top):
    top.press("Enter")
    top.expect(
        r"Stack 1 of 2(.*\n)+  > cache_page .*service.cc:34\n +\| \(\*page_cache.*\n(.*\n)* +serve "
    )
    top.press("Right")
    top.expect("Stack 2 of 2")
    top.press("Escape", "F1")
    top.expect("mark a baseline")
    top.press("f")
    top.expect("No bad free has been seen")
    top.press("q", "w")
    top.expect("wrote dump.1.json")
    assert top.lab.dump("dump.1.json").process["ended"] is None


def test_pause_baseline_and_scan(top):
    top.press("Z")
    top.expect("PAUSED")
    frozen = top.text()
    time.sleep(0.7)
    assert top.text() == frozen

    top.press("m")
    top.expect(r"baseline at(.*\n)+  LIVE  CHANGE▼.*\n *\S+ +- ")
    top.press("Z")
    top.expect(r"^ *\S+M +\+\S+M +\+\S+M/s .*cache_page")

    top.press("u", "s")
    top.expect(r"The last scan(.*\n)+LOST  .*\n.*log_request")
    top.press("Escape")
    top.expect(r"lost \S+K \S+ m?s ago(.*\n)+.* LOST .*(.*\n)+.*/s +\S+K .*log_request")

    top.press("q")
    top.expect_restored(0)
    report = top.text("-J", "-S", "-")
    assert re.search(r"^LOST \S+ KiB by the scan at .*(.*\n)+LOST  .*\n.*log_request", report, re.M)
    assert "what was lost after the last scan is unknown" in report
    assert top.lab.dump().process["heap"]["scan"] is None
    again = top.lab.read("report", "dump.json", "--fail-on", "leak=1G", status=24).output
    assert re.search(r"^LOST  .*\n.*log_request", again, re.M)


def test_long_lines_wrap_between_words(top):
    top.tmux("resize-window", "-x", 200, "-y", 80)
    top.press("h")
    top.expect(r"what the probes cost the target, as a share of one core")
    words = top.text().split("Keys and columns")[1].split()
    top.tmux("resize-window", "-x", 47, "-y", 80)
    top.expect(r"^ +as a share of one core\n")
    assert top.text().split("Keys and columns")[1].split() == words


def test_resizing(top):
    for width, height in ((20, 5), (1, 1), (150, 40), (80, 24)):
        top.tmux("resize-window", "-x", width, "-y", height)
        top.press("h", "Escape", "Enter", "End", "Escape")
        if width >= 80:
            top.expect(r"\A(.*\n){%d}h:Help" % (height - 1))
            top.expect("cache_page")


@pytest.mark.parametrize(
    "ending", ["C-c", signal.SIGTERM, signal.SIGQUIT, signal.SIGABRT, "target"]
)
def test_the_terminal_comes_back(top, ending):
    if ending == "C-c":
        top.press(ending)
    else:
        os.kill(*((top.target.pid, signal.SIGKILL) if ending == "target" else (top.pid, ending)))
    top.expect_restored(128 + ending if ending in (signal.SIGQUIT, signal.SIGABRT) else 0)


def test_suspending(top):
    top.press("C-z")
    top.expect_restored()
    top.press("fg", "Enter")
    top.expect("cache_page(.*\n)+h:Help")
    top.press("h")
    top.expect("mark a baseline")


def test_a_closed_terminal_leaves_a_dump(top):
    top.tmux("new-window", "sleep 100")
    top.tmux("kill-window", "-t", 0)
    wait_until((top.lab.folder / "dump.json").exists)


def test_without_colour_or_utf8(lab, terminal):
    (lab.folder / "s\x1b[2J\udcffé").symlink_to(fixture("service")[0])
    target = lab.start_ready(["./s\x1b[2J\udcffé", "serve", "forever"])
    terminal.start("-p", target.pid, prefix="LC_ALL=C NO_COLOR=1")
    target.stdin.write(b"\n")
    terminal.expect(r"\^cache_page")
    terminal.expect(r"^heap \S+ [_.:=+*#-]{20} (.*\n)+.*s\\x1b\[2J\\xff\? serve(.*\n)+  LIVEv")
    assert terminal.text().isascii() and terminal.selection() == "cache_page"
    assert not re.search(r"\x1b\[[34][0-7]m", terminal.text("-e"))


def test_a_commands_output_stays_off_the_screen(lab, terminal):
    script = "echo one; echo two >&2; read -r x || echo no input\n"
    (lab.folder / "script").write_text(script + "until [ -e go ]; do sleep .1; done; exit 3")
    terminal.start("--", "sh", "script")
    terminal.press("o")
    terminal.expect("^one\ntwo\nno input$")
    terminal.press("o")
    terminal.expect("SITE")
    assert "two" not in terminal.text()

    terminal.press("Z")
    terminal.expect("PAUSED")
    (lab.folder / "go").touch()
    terminal.expect("tracing has ended")
    assert lab.dump().processes[0]["ended"] == {"code": 3}
    terminal.press("Z")
    terminal.expect_restored(3)
    assert "\none\ntwo\nno input\nCoverage" in terminal.text("-S", "-")
    assert not list(lab.folder.glob("memtrace-output-*"))


def test_a_command_outlives_a_killed_screen(lab, terminal):
    (lab.folder / "script").write_text("echo $$ > pid; while echo more; do sleep .05; done")
    terminal.start("--", "sh", "script")
    wait_until(lambda: (lab.folder / "pid").exists() and (lab.folder / "pid").read_text())
    pid = int((lab.folder / "pid").read_text())
    os.kill(terminal.pid, signal.SIGKILL)
    (output,) = lab.folder.glob("memtrace-output-*")
    size = output.stat().st_size
    wait_until(lambda: output.stat().st_size > size + 10)
    assert status_field(pid, "TracerPid") == "0"
    os.kill(pid, signal.SIGKILL)


def test_findings_appear_while_the_target_runs(lab, terminal):
    twice = shlex.join(fixture("bad_frees", "twice"))
    (lab.folder / "script").write_text(f"{twice}; sleep 100")
    terminal.start("--", "sh", "script")
    terminal.expect("findings 1")
    terminal.press("f")
    terminal.expect(r"double free of a block of 48 B(.*\n)+ +freed again at +release_again")
    terminal.press("Escape", "C-c")
    terminal.expect_restored(130)


def test_progress_is_shown_and_removed(desk):
    terminal = Terminal(desk)
    terminal.press(f"(sleep 1.5; echo '{{}}') | {MEMTRACE} report -", "Enter")
    terminal.expect(r"^memtrace: loading the dump\.\.\.")
    terminal.expect("^memtrace: cannot read stdin")
    assert "loading" not in terminal.text()


def test_plain_summaries_without_a_terminal(lab):
    target = lab.start_ready(fixture("service", "serve", "forever"))
    top = lab.memtrace("top", "--refresh", "250ms", "-o", "dump.json", "-p", target.pid)
    top.wait_for_tracing()
    target.stdin.write(b"\n")
    lines = []
    while sum("cache_page  service.cc:34" in line for line in lines) < 2:
        lines.append(read_line(top.stdout))
    assert re.match(r"\d\d:\d\d:\d\d  .* since attaching", lines[0]) and "\x1b" not in "".join(
        lines
    )
    top.stdout.close()
    assert top.wait(PATIENCE) == 0 and lab.dump().process["heap"]["live_bytes"]


def test_interval_leaves_stdout_to_the_command_and_the_dump(lab):
    run = lab.trace(fixture("service", "serve"), "-i", "200ms", stdin=b"\n")
    assert run.output == "ready\n" and run.report.count(" SITE") >= 2
    run = lab.memtrace("top", "-i", "100ms", "-o", "-", "--", "sleep", "0.5").finish()
    assert Dump(run.output).process["comm"] == "sleep" and " SITE" in run.report


@pytest.mark.parametrize("name", ["dumb", "unheard-of"])
def test_a_terminal_without_a_screen_gets_summaries(terminal, name):
    terminal.press(f"TERM={name} {MEMTRACE} top -o dump.json -- sleep 1.5; echo ended $?", "Enter")
    terminal.expect(r"PEAK  SITE(.*\n)+ended 0", "-S", "-")


def test_resident_memory_beside_the_sites(lab, terminal):
    terminal.start("--", *fixture("shared_growth", "maps"))
    terminal.expect(r"  mapped 1.0G  shared \S+M  resident \S+M$")
    terminal.expect(r"SHARED RESIDENT CHANGE .*\n +\d+ +\S+ +1.0G +\S+M +\S+M +\+\S+M ")
    terminal.expect(r"^resident  heap in use .* shared +files\n  latest .*M +\S+$")
    terminal.expect(r"SITE\n.*\[shared\] map_file .*\n +1.0G .*\[mapped, 0B resident\] reserve")
    terminal.press("r")
    terminal.expect(r"^RESIDENT  shared_growth \(pid")
