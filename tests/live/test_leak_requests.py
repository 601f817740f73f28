"""What a program tells LeakSanitizer, valgrind or memtrace about its own blocks."""

import signal

import pytest
from harness import fixture, line_of, scanned_bytes

pytestmark = pytest.mark.sources("auto", "nobody")
NOT_HONOURED = "uses __lsan_ignore_object or __lsan_disable, which are not honoured, since "
WEAK = """
#include <stdlib.h>
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));
"""


def lost_lines(dump, storage="malloc"):
    """The bytes that each line of the fixture has lost."""
    lost = {}
    for site in dump.processes[-1]["sites"]:
        if site["storage"] == storage and site["scan"] and site["scan"]["lost"]["bytes"]:
            frames = [dump.frames[index] for index in site["stack"]]
            own = [each for each in frames if (each["file"] or "").endswith("requests.c")]
            line = next(each["line"] for each in own if each["function"] != "arena_alloc")
            lost[line] = site["scan"]["lost"]["bytes"]
    return lost


def at(marker):
    return line_of("requests.c", marker)


def build(lab, name, source, *flags):
    (lab.folder / f"{name}.c").write_text(source)
    lab.run("cc", "-g", "-o", name, f"{name}.c", *flags)


@pytest.mark.parametrize("scenario", ["ignored", "ignored_in_child"])
def test_an_ignored_block_what_it_holds_and_built_in_suppressions_pass(lab, scenario):
    run = lab.trace(fixture("requests", scenario), "--fail-on", "leak")
    process = run.dump.processes[-1]
    assert scanned_bytes(process)["suppressed"] == 30 + 31 + 70 and not process["notes"]
    lab.read("report", "dump.json", "--fail-on", "possible")


def test_the_disabler_nests_and_is_for_its_thread(lab):
    run = lab.trace(fixture("requests", "disabled"), "--fail-on", "leak", status=23)
    assert lost_lines(run.dump) == {at("other thread"): 1000, at("enabled again"): 200}


@pytest.mark.sources
def test_memtrace_ignore(lab):
    run = lab.trace(fixture("requests", "ignored_by_header"), "--fail-on", "leak", status=23)
    assert lost_lines(run.dump) == {at("after ignored"): 500}
    assert scanned_bytes(run.dump.process)["suppressed"] == 30 + 31


@pytest.mark.port
def test_malloclike_blocks_have_leaks_and_bad_frees(lab):
    run = lab.trace(fixture("requests", "declared"), "--fail-on", "leak")
    assert lost_lines(run.dump, "pooled") == {at("malloclike"): 100}
    assert run.dump.process["pools"]["valgrind"]["live_bytes"] == 100 + 25
    (finding,) = run.dump.findings
    assert finding["kind"] == "double_free"
    assert run.dump.frames[finding["stack"][0]]["line"] == at("freed again")


@pytest.mark.port
def test_mempools_are_freed_from_trimmed_and_destroyed(lab):
    run = lab.trace(fixture("requests", "mempools"), "--fail-on", "pool-leak", status=23)
    assert lost_lines(run.dump, "pooled") == {at("in mempool"): 300} and not run.dump.findings
    assert run.dump.process["pools"]["valgrind"]["live_blocks"] == 1


def test_lost_pool_blocks_fail_only_their_own_condition(lab):
    run = lab.trace(fixture("requests", "arena_blocks"), "--fail-on", "leak")
    assert lost_lines(run.dump, "pooled") == {at("in arena"): 1000}
    assert "LOST IN POOLS  1000 B" in run.report
    report = lab.read("report", "dump.json", "--fail-on", "pool-leak", status=23).output
    assert f"requests.c:{at('in arena')}  (10 blocks" in report.splitlines()[1]
    lab.read("report", "dump.json", "--fail-on", "pool-leak=1000")


@pytest.mark.sources("nobody")
def test_a_pointer_to_the_start_of_an_arena_keeps_its_first_block(lab):
    run = lab.trace(fixture("requests", "first_blocks"), "--fail-on", "pool-leak,possible")
    assert run.dump.process["pools"]["valgrind"]["live_blocks"] == 3


@pytest.mark.sources("nobody")
def test_a_library_that_only_frees_pool_blocks_is_heard(lab):
    header = "#include <valgrind/valgrind.h>\nvoid give(void *block)"
    build(lab, "give.so", header + "{ VALGRIND_FREELIKE_BLOCK(block, 0); }", "-shared", "-fPIC")
    main = "char room[99]; int main() { VALGRIND_MALLOCLIKE_BLOCK(room, 9, 0, 0); give(room); }"
    build(lab, "app", f"{header};\n{main}", "./give.so")
    pool = lab.trace(["./app"]).dump.process["pools"]["valgrind"]
    assert (pool["allocations"], pool["frees"]) == (1, 1)


@pytest.mark.sources("uprobes")
def test_without_the_gate_the_requests_are_named(lab):
    run = lab.trace(fixture("requests", "declared"), "--fail-on", "pool-leak", status=24)
    assert NOT_HONOURED + "it has not had the gate from its start" in run.report
    assert "makes MALLOCLIKE or mempool requests to valgrind, which are not honoured" in run.report


@pytest.mark.sources("auto")
def test_an_attached_process_has_its_requests_named(lab):
    target = lab.start_ready(fixture("requests", "outlives"))
    tracer = lab.attach(target.pid, "--scan")
    target.step()
    assert NOT_HONOURED + "memtrace has not launched it" in tracer.finish(signal.SIGINT).report


@pytest.mark.sources("nobody")
@pytest.mark.parametrize(
    "declaration, call, cause",
    [
        ("void (*hook)(void) = __lsan_disable;", "hook();", "it keeps their addresses in"),
        ("int __sanitizer_f(void) __attribute__((weak));", "__sanitizer_f();", "it imports other"),
        ("#include <dlfcn.h>", "dlopen(0, 1); abort();", "the process may load more libraries"),
    ],
)
def test_a_program_is_not_led_to_call_what_is_not_there(lab, declaration, call, cause):
    body = f"free(malloc(1)); if (__lsan_disable) {{ {call} }}"
    build(lab, "app", f"{WEAK}{declaration}\nint main(void) {{ {body} }}")
    assert NOT_HONOURED + cause in lab.trace(["./app"]).report


@pytest.mark.sources("nobody")
def test_data_that_looks_like_a_request_is_left_alone(lab):
    table = "02130000" + "48c1c70348c1c70d48c1c73d48c1c7334887db"
    numbers = ",".join(map(str, bytes.fromhex(table)))
    source = f"""#include <stdlib.h>
        __asm__(".text; table: .byte {numbers}"); extern const unsigned char table[];
        int main(void) {{ free(malloc(1)); return table[4] != 0x48; }}"""
    build(lab, "app", source)
    assert "cannot all be diverted" in lab.trace(["./app"]).report


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_program_goes_on_making_requests_after_memtrace_has_gone(lab, is_killed):
    script = 'exec 3<&0; "$0" "$1" <&3 & read -r _ <fifo'
    lab.run("mkfifo", "-m", "666", "fifo")
    tracer = lab.launch(["sh", "-c", script, *fixture("requests", "outlives")], "--no-wait")
    tracer.expect("ready")
    tracer.step()
    if is_killed:
        tracer.kill()
    (lab.folder / "fifo").write_text("\n")
    tracer.wait()
    tracer.step()
    tracer.step()
