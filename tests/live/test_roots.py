"""A block that the process can still reach is never called lost, and one that it cannot is."""

import re
import tempfile
from pathlib import Path

import pytest
from harness import fixture, scanned_bytes
from test_allocators import PRELOADS

pytestmark = pytest.mark.sources

CERTAIN = """
    own_break protected_page system_v_memory signal_stacks timer_value
    fibers_in_a_block fibers_in_a_mapping fibers_in_a_local fibers_in_a_threads_local
    signal_stack_in_a_local switches_by_hand stacks_from_one_mapping red_zone
""".split()
DISGUISED = ["tag_bits", "odd_offsets", "past_the_end"]
ON_OTHER_KERNELS = {"protected_page", "fibers_in_a_local", "signal_stacks"}


def assert_loses_one_block(run):
    found = scanned_bytes(run.dump.process)
    assert (found["lost"], found["indirect"]) == (777, 0), run.report
    return found


@pytest.mark.libc
@pytest.mark.parametrize(
    "scenario",
    [pytest.param(s, marks=[pytest.mark.kernel] if s in ON_OTHER_KERNELS else []) for s in CERTAIN],
)
def test_roots_that_are_easy_to_miss(lab, scenario):
    run = lab.trace(fixture("roots", scenario))
    found = assert_loses_one_block(run)
    assert found["reachable"] >= 1000 and "LOST 777 B   " in run.report
    assert "thread-local" not in run.report


@pytest.mark.libc
@pytest.mark.sources("uprobes", "gate")
def test_pages_that_userfaultfd_has_yet_to_fill_are_left_alone(lab):
    test_roots_that_are_easy_to_miss(lab, "missing_pages")


@pytest.mark.libc
@pytest.mark.kernel
def test_sparse_shared_memory_is_a_root_or_the_figure_says_that_it_was_not_read(lab):
    if lab.source == "nobody":
        assert (
            "(shared memory may hold some)" in lab.trace(fixture("roots", "shared_memory")).report
        )
    else:
        test_roots_that_are_easy_to_miss(lab, "shared_memory")


@pytest.mark.parametrize("scenario", ["switches_by_hand", "fibers_in_a_local", "own_break"])
def test_roots_of_a_static_program(lab, scenario):
    assert_loses_one_block(lab.trace(fixture("roots-static", scenario)))


@pytest.mark.parametrize("scenario", DISGUISED)
def test_a_disguised_pointer_makes_a_block_possible(lab, scenario):
    assert assert_loses_one_block(lab.trace(fixture("roots", scenario)))["possible"] >= 8000


def test_a_mapped_file_is_a_root_or_the_figure_says_that_it_was_not_read(lab):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o777)
        run = lab.trace(fixture("roots", "shared_file", f"{folder}/small", 1 << 20))
        assert_loses_one_block(run)
        assert "may hold" not in run.report
        run = lab.trace(fixture("roots", "shared_file", f"{folder}/large", 1 << 30))
        assert "(shared memory may hold some)" in run.report


@pytest.mark.essential
@pytest.mark.kernel
@pytest.mark.sources("uprobes", "gate")
@pytest.mark.small_pages
def test_a_file_system_of_memory_under_dev_is_no_device(lab):
    # The guests of `make test-vm` have a huge page set aside.
    has_huge_page = not re.search(r"HugePages_Free: +0\n", Path("/proc/meminfo").read_text())
    script = f'mount -t {"hugetlbfs" if has_huge_page else "tmpfs"} none /dev/pts && exec "$@"'
    command = fixture("roots", "shared_file", "/dev/pts/table", 2 << 20)
    dump = lab.trace(["unshare", "-m", "sh", "-c", script, "sh", *command]).dump
    (found,) = [scanned_bytes(each) for each in dump.processes if each["comm"] == "roots"]
    assert (found["lost"], found["reachable"]) == (777, 20000)


def test_pointers_that_the_kernel_may_hold_are_mentioned_beside_the_figure(lab):
    run = lab.trace(fixture("roots", "ring"))
    assert run.dump.process["unread"] == "io_uring"
    assert "LOST 777 B (io_uring may hold some)" in run.report
    assert "LOST 777 B (io_uring may hold some)" in lab.read("report", "dump.json").output


@pytest.mark.parametrize(
    "scenario, verdict",
    [("empty_array", "reachable"), ("second_base", "reachable"), ("member", "possible")],
)
def test_cxx_objects_that_are_held_past_their_start(lab, scenario, verdict):
    sites = lab.trace(fixture("held", scenario), "--fail-on", "leak").dump.sites(f"{scenario}()")
    assert sites and all(site["scan"][verdict]["blocks"] == 1 for site in sites)


@pytest.mark.distro
@pytest.mark.parametrize("allocator", list(PRELOADS)[1:])
def test_an_allocator_makes_no_leak_of_its_own(lab, allocator):
    for command in (["/bin/true"], fixture("held", "empty_array")):
        lab.trace(["env", f"LD_PRELOAD={PRELOADS[allocator]}", *command], "--fail-on", "leak")


@pytest.mark.distro
def test_nor_does_a_tcmalloc_that_is_linked_in(lab):
    dump = lab.trace(fixture("leaks-tcmalloc", "leaks")).dump
    leaking = [site for site in dump.process["sites"] if (site["scan"] or {}).get("lost")]
    leaking = [site for site in leaking if site["scan"]["lost"]["bytes"]]
    assert leaking and all("work" in dump.functions(site["stack"]) for site in leaking)
