"""Live tests run the real binary. They probe only processes that they start."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from access import open_the_way_to
from harness import MEMTRACE, ROOT, Lab
from host import Cgroup, Host
from terminal import Terminal


@pytest.fixture(scope="session")
def machine():
    doctor = subprocess.run([MEMTRACE, "doctor"], capture_output=True, text=True)
    if doctor.returncode != 0 or "ok    programs" not in doctor.stdout:
        failures = [line for line in doctor.stdout.splitlines() if not line.startswith("ok")]
        pytest.skip(f"cannot trace here: {failures[0]}")


def pytest_configure():
    open_the_way_to(ROOT)


def pytest_addoption(parser):
    parser.addoption("--source", help="trace only with auto, uprobes, gate or nobody")


def pytest_generate_tests(metafunc):
    """The nearest mark counts, so a test can name other sources than its file does."""
    mark = metafunc.definition.get_closest_marker("sources")
    if mark and "source" in metafunc.fixturenames and not metafunc.config.getoption("source"):
        metafunc.parametrize("source", mark.args or ("uprobes", "nobody"))
    if metafunc.definition.get_closest_marker("every_python"):
        metafunc.parametrize("python", os.environ.get("PYTHONS", "/usr/bin/python3").split(":"))


def pytest_collection_modifyitems(config, items):
    def applies(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        source = chosen.get("source", config.getoption("source"))
        mark = item.get_closest_marker("sources")
        machine = item.get_closest_marker("machine")
        if machine and machine.args[0] != os.uname().machine:
            return False
        if item.get_closest_marker("small_pages") and os.sysconf("SC_PAGESIZE") != 4096:
            return False
        if source == "nobody" and chosen.get("links") == "perf":
            return False
        return not (source and mark and mark.args) or source in mark.args

    items[:] = filter(applies, items)


@pytest.fixture
def source(request):
    return request.config.getoption("source") or "auto"


@pytest.fixture
def lab(machine, desk, source):
    desk.writes_dumps = True
    desk.use(source)
    yield desk
    desk.clean_up()
    desk.check_dumps()


@pytest.fixture
def desk():
    """A lab for work on dumps, which needs no root."""
    # Not pytest's own folder, which other users cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="memtrace-test-"))
    folder.chmod(0o755)
    lab = Lab(folder)
    yield lab
    lab.clean_up()
    shutil.rmtree(folder)


@pytest.fixture
def host(lab):
    return Host(lab)


@pytest.fixture
def cgroup(lab):
    group = Cgroup(f"{lab.folder.name}.service")
    yield group
    lab.clean_up()
    group.remove()


@pytest.fixture(scope="module")
def browser():
    from browsing import start_browser

    driver = start_browser()
    yield driver
    driver.quit()


@pytest.fixture
def page(browser, desk):
    """For a page in a file, which must log no error and load nothing."""
    from browsing import Page

    yield Page(browser, desk)
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.fixture
def terminal(lab):
    terminal = Terminal(lab)
    yield terminal
    # Else it would write its dump while the folder is being removed.
    for pid in terminal.jobs():
        os.kill(pid, signal.SIGKILL)


@pytest.fixture(params=["best", "perf"])
def links(request, lab):
    """Runs the test with the kernel's best links, and again with the fallback."""
    lab.environment["MEMTRACE_LINKS"] = request.param


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nIn CI, a skipped test is a failure.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
