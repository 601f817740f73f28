"""Every function of an allocator that hands out or takes back a block is accounted for."""

import fnmatch
import re
import subprocess

import pytest
from harness import ROOT, fixture, scanned_bytes
from test_allocators import PRELOADS

pytestmark = [pytest.mark.distro, pytest.mark.sources]

SOURCE = (ROOT / "src/object/allocators.c").read_text()
TABLE = dict(re.findall(r'\{"(\w+)", \{?(\w+)', SOURCE))
# They neither give nor take a block of the program's.
NO_BLOCKS = """
    _ZN* _ZZ* _ZT* _ZSt* _Z[0-9]* MallocExtension_* MallocHook_* RunningOnValgrind TCMalloc*
    *Heap*Prof* GetHeapProfile __after_morecore_hook sbrk __sbrk mallopt mallinfo* malloc_stats*
    *mallctl* ?allocx tc_nallocx *malloc_size *usable_size *good_size tc_mall[io]*
    tc_malloc_stats tc_*_new_mode tc_version mi_version mi_option* mi_*stats* mi_*prof*
    mi_process_* mi_thread_* mi_register_* mi_reserve_* mi_manage_* mi_*arena* mi_*collect
    mi_is_* mi_*contains* mi_*check_owned mi_*visit_* mi_*heap_?et_* mi_*heap_delete
    mi_heap_new* mi_heap_main mi_heap_of mi_heap_theap mi_*heap_guarded_*
    mi_theap_quiescent_abandon mi_unsafe_heap_page_is_under_utilized
    mi_subproc_add_current_thread mi_subproc_current mi_subproc_main mi_subproc_new mi_wdupenv_s
    mi_subproc_delete mi_heap_reload mi_heap_unload
""".split()


def exported_functions(library):
    path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    rows = map(str.split, symbols.splitlines())
    return {name.split("@")[0]: address for address, kind, name in rows if kind in "TWi"}


@pytest.mark.parametrize("allocator", list(PRELOADS)[1:])
def test_an_installed_allocator_exports_nothing_that_is_unknown(allocator):
    functions = exported_functions(PRELOADS[allocator])
    probed = {address for name, address in functions.items() if name in TABLE}
    assert functions["malloc"] in probed
    assert [
        name
        for name, address in functions.items()
        if address not in probed
        and not any(fnmatch.fnmatchcase(name, pattern) for pattern in NO_BLOCKS)
    ] == []


@pytest.mark.parametrize("allocator", list(PRELOADS))
def test_each_entry_point_gives_or_takes_one_block(lab, allocator):
    command = ["env", f"LD_PRELOAD={PRELOADS[allocator]}", *fixture("entry_points")]
    run = lab.trace(command, "--fail-on", "finding")
    tried = run.output.split()
    process = run.dump.processes[-1]
    assert process["notes"] == [] and process["untracked_frees"] == 0
    assert run.dump.total("live_blocks", "try_release") == 0
    lost = sum(process["heap"]["scan"][key]["blocks"] for key in ("lost", "indirect"))
    assert lost == len(tried[tried.index("allocations") + 1 :])
    if allocator == "mimalloc":
        exported = exported_functions(PRELOADS[allocator])
        assert set(tried) >= {name for name in exported if TABLE.get(name) == "PASSES_ON"}


def build(lab, text, *flags):
    (lab.folder / "main.c").write_text(text)
    lab.run("cc", "-O1", "-g", "-o", "main", "main.c", *flags)


@pytest.mark.parametrize(
    "ending, status", [("mi_free(p); mi_heap_delete(h)", 0), ("mi_heap_destroy(h)", 24)]
)
def test_a_heap_that_is_destroyed_at_once_gives_no_verdict(lab, ending, status):
    build(
        lab,
        "#include <mimalloc.h>\n"
        "int main(void) { mi_heap_t *h = mi_heap_new(); void *volatile p = mi_heap_malloc(h, 99);"
        f" {ending}; p = 0; }}",
        "-lmimalloc",
    )
    run = lab.trace(["./main"], "--fail-on", "leak,finding", status=status)
    assert ("destroyed a heap" in run.report) == (status == 24)


def test_half_an_allocator_makes_no_finding_and_says_what_is_unseen(lab):
    build(
        lab,
        "#include <stdlib.h>\n#include <sys/mman.h>\n"
        "__attribute__((noipa)) void mi_free(void *block) { *(char *)block = 0; }\n"
        "__attribute__((noipa)) void **_mi_os_alloc(void)"
        " { void **volatile room = mmap(0, 4096, 3, 0x22, -1, 0); return room; }\n"
        "int main(void) { void **room = _mi_os_alloc(); room[9] = malloc(100); mi_free(room); }",
    )
    run = lab.trace(["./main"], "--fail-on", "leak,finding")
    assert "main has mimalloc built in, without the symbols" in run.report
    assert run.dump.process["allocators"] == ["glibc"]


def test_glibs_slices_are_seen_or_the_report_says_how_to_see_them(lab):
    flags = subprocess.check_output("pkg-config --cflags --libs glib-2.0".split(), text=True)
    build(
        lab,
        "#include <glib.h>\n"
        "int main(void) { for (int i = 0; i < 1000; i++) if (!g_list_append(0, 0)) return 1; }",
        *flags.split(),
    )
    run = lab.trace(["./main"])
    assert (scanned_bytes(run.dump.process)["lost"] == 24000) != ("G_SLICE=" in run.report)
    lab.environment["G_SLICE"] = "always-malloc"
    run = lab.trace(["./main"])
    assert scanned_bytes(run.dump.process)["lost"] == 24000 and "G_SLICE" not in run.report
