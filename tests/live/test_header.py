"""memtrace.h under the compilers and linkers that people use."""

import shutil
import subprocess

import pytest
from harness import ROOT, fixture, read_line

SOURCE = ROOT / "tests/fixtures/every_call.c"
STRICT = f"-I{ROOT}/include -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef -Werror".split()
C99, CXX11 = "-std=c99", "-x c++ -std=c++11 -Wold-style-cast -Wzero-as-null-pointer-constant"
BUILDS = [
    f"gcc {C99} -O0",
    f"gcc {C99} -O2 -flto -masm=intel -static",
    f"g++ {CXX11} -O2 -no-pie -ffunction-sections -Wl,--gc-sections -s",
    f"clang {C99} -O2 -fuse-ld=lld -Wl,--gc-sections",
    f"clang++ {CXX11} -O2 -flto -fuse-ld=lld",
    f"clang {C99} -O2 -flto=thin -fuse-ld=lld",
    f"musl-gcc {C99} -O2",
]


def assert_every_call_was_seen(process, times=1):
    pool = process["pools"]["pool"]
    assert (pool["allocations"], pool["frees"], pool["cancelled"]) == (3 * times, 2 * times, times)
    assert process["scopes"]["scope"]["peak_bytes"] == 24
    assert {(each["what"], each["from"]) for each in process["adaptations"]} == {("copy", "origin")}
    assert process["frame_marks"]["count"] == times
    assert process["findings"] == process["notes"] == []


@pytest.mark.parametrize("build", BUILDS)
def test_two_files_of_one_program_share_a_probe(lab, build):
    shutil.copy(SOURCE, lab.folder)
    (lab.folder / "second.c").write_text('#define ENTRY other_copy\n#include "every_call.c"\n')
    lab.run(*build.split(), *STRICT, "-o", "program", "every_call.c", "second.c")
    assert_every_call_was_seen(lab.trace(["./program"]).dump.process)


@pytest.mark.parametrize("build", [f"gcc {C99} -O0", f"clang++ {CXX11} -O0"])
def test_disabled_it_leaves_nothing(desk, build):
    desk.run(*build.split(), *STRICT, "-DMEMTRACE_DISABLE", "-o", "program", SOURCE)
    assert b"memtrace" not in (desk.folder / "program").read_bytes()


@pytest.mark.kernel
def test_a_library_that_is_loaded_later_and_again(lab, links):
    library = fixture("every_call.so")[0]
    run = lab.trace(fixture("host", "in_turn", library, library), stdin=b"\n" * 4)
    assert_every_call_was_seen(run.dump.process, times=10)


@pytest.mark.kernel
def test_arguments_are_evaluated_only_while_traced(lab, links):
    target = lab.start_ready(fixture("annotated", "evaluates"))

    def state():
        target.stdin.write(b"\n")
        return read_line(target.stdout).strip()

    for end in ("terminate", "kill"):
        assert state() == "untraced"
        tracer = lab.attach(target.pid)
        assert state() == "traced"
        getattr(tracer, end)()
        tracer.finish()
    assert state() == "untraced"


def test_it_lives_beside_other_probes(desk):
    (desk.folder / "both.c").write_text(
        "#include <sys/sdt.h>\n#include <memtrace.h>\n"
        "int main(void) { DTRACE_PROBE(other, probe); memtrace_frame(); }\n"
    )
    desk.run("gcc", f"-I{ROOT}/include", "-O2", "-o", "both", "both.c")
    notes = subprocess.check_output(["readelf", "-n", desk.folder / "both"], text=True)
    assert notes.count("Provider: memtrace") == notes.count("Provider: other") == 1
