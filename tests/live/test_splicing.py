"""The gate in a process that was started without one."""

import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import (
    FIXTURES,
    MEMTRACE,
    ROOM_FOR_A_BURST,
    fixture,
    is_probed,
    is_ptraced,
    read_line,
    status_field,
    wait_until,
)
from test_allocators import C_BUILDS, CXX_BUILDS, PRELOADS, other_notes, variants
from test_sampling import FUNCTIONS, GATE, MIB, assert_near, each_allocator, sample

pytestmark = pytest.mark.distro


@pytest.fixture(autouse=True)
def seeded(lab):
    lab.environment["MEMTRACE_SEED"] = "1"


def gate_mappings(pid):
    return [line for line in Path(f"/proc/{pid}/maps").open() if "/memfd:memtrace-" in line]


def is_awake(pid):
    (state,) = [line for line in gate_mappings(pid) if " rw-p " in line]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(state.split("-")[0], 16))
        return memory.read(2) != b"\0\0"


def sample_steps(lab, target, interval="64K", *flags):
    tracer = lab.attach(target.pid, f"--sample={interval}", *flags)
    target.step()
    assert tracer.finish(signal.SIGINT).returncode == 0, tracer.report
    return tracer, tracer.dump


def assert_spliced(tracer, process):
    assert (process["via"], process["sampler"]) == ("gate", "gate"), tracer.report
    assert (process["dropped_events"], other_notes(process)) == (0, [])
    assert "inside BPF" not in tracer.report, tracer.report


def sample_later(lab, build, scenario, preload, *flags):
    """Attaches to a large process before the scenario begins, and samples every block."""
    command = ["env", "LARGE=1", f"LD_PRELOAD={preload}", *fixture(build, "later", scenario)]
    target = lab.start_ready(command)
    tracer, dump = sample_steps(lab, target, 1, ROOM_FOR_A_BURST, *flags)
    assert_spliced(tracer, dump.process)
    assert not is_probed(target.pid)
    return dump


@pytest.mark.kernel
@pytest.mark.libc
@pytest.mark.essential
def test_attaching_restores_the_code_and_reuses_the_mapping(lab, links):
    target = lab.start_ready(fixture("spliced", "steps"))
    mappings = None
    for ending in (signal.SIGINT, signal.SIGKILL, signal.SIGINT):
        tracer = lab.attach(target.pid, "--sample=64K")
        assert is_awake(target.pid) and is_probed(target.pid) and not is_ptraced(target.pid)
        target.step()
        tracer.finish(ending)
        if ending == signal.SIGINT:
            assert_spliced(tracer, tracer.dump.process)
            assert_near(tracer.dump, "hold", 16 * MIB)
        assert is_probed(target.pid) == (ending == signal.SIGKILL)
        assert not is_awake(target.pid)
        assert gate_mappings(target.pid) == (mappings := mappings or gate_mappings(target.pid))
        target.step()
    assert len(list(Path(f"/proc/{target.pid}/fd").iterdir())) == 3


@variants("sampled", {"sampled-static": "glibc", "sampled-musl": "musl"})
def test_each_function_counts_once(lab, build, allocator, preload):
    dump = sample_later(lab, build, "family", preload)
    assert allocator in dump.process["allocators"]
    for function in FUNCTIONS:
        assert dump.total("live_bytes", f"by_{function}") == 102400, function
        assert dump.total("live_blocks", f"by_{function}") == 100, function
    assert dump.total("live_bytes", "outlives_a_failure") == 1024
    assert all(site["stack_complete"] for site in dump.sites("main"))
    assert not any("memtrace-" in (frame["module"] or "") for frame in dump.frames)


@pytest.mark.parametrize("build", C_BUILDS)
@pytest.mark.port
def test_an_allocator_that_is_built_in(lab, build):
    dump = sample_later(lab, build, "leaks", "")
    assert dump.total("live_bytes", "leak_some") == 2 * 303737
    assert dump.total("allocations", "leak_some") == 2 * 8
    assert dump.total("live_bytes", "work", storage="mapped") == 2 * 12345


@variants("operators", CXX_BUILDS)
@pytest.mark.port
def test_new_and_delete(lab, build, allocator, preload):
    dump = sample_later(lab, build, "leaks", preload)
    assert dump.total("live_bytes", "void leak_each_form<Plain>()") == 2 * 1000
    assert dump.total("live_bytes", "void leak_each_form<Aligned>()") == 2 * 2560
    for kind in ("Plain", "Aligned"):
        assert dump.total("allocations", f"void delete_each_form<{kind}>()") == 2 * 1200
        assert dump.total("live_bytes", f"void delete_each_form<{kind}>()") == 0


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_new_is_not_overestimated_at_sizes_near_the_interval(lab, allocator):
    command = ["env", f"LD_PRELOAD={PRELOADS[allocator]}", *fixture("operators", "later", "holds")]
    _, dump = sample_steps(lab, lab.start_ready(command), "8K", ROOM_FOR_A_BURST)
    assert_near(dump, "holds()", 4000 * 8192)


@pytest.mark.sources("auto", "nobody")
@pytest.mark.parametrize("ring", ["--ring-size=4M", ROOM_FOR_A_BURST])
def test_a_burst_that_memtrace_sleeps_through_loses_at_most_its_stacks(lab, ring):
    target = lab.start_ready(fixture("operators", "later", "holds"))
    tracer = lab.attach(target.pid, "--sample=1", ring)
    tracer.stop()
    target.step()
    tracer.send_signal(signal.SIGCONT)
    dump = tracer.finish(signal.SIGINT).dump
    assert (dump.process["dropped_events"], dump.process["heap"]["live_bytes"]) == (0, 4000 * 8192)
    is_whole = ring == ROOM_FOR_A_BURST
    assert (dump.total("allocations", "holds()") == 4000) == is_whole
    assert ("; 0 stacks cut" in tracer.report) == is_whole
    assert ("could not be told from the allocator's own" in tracer.report) != is_whole
    # The heap has grown by 31 MiB. One stack may have been half copied as the ring filled.
    assert dump.process["mapped"]["live_bytes"] < MIB


def test_a_named_function_that_may_throw_is_given_up_when_cxx_comes(lab):
    (lab.folder / "a.c").write_text(
        "#include <dlfcn.h>\n#include <stdio.h>\nvoid *(*volatile hook)(long);\n"
        "__attribute__((noipa)) void *take(long size) { return (char *)hook(size) + 1; }\n"
        'int main(void) { puts("ready"); fflush(stdout); getchar();\n'
        '  void (*run)(void *) = dlsym(dlopen("./b.so", RTLD_NOW), "run"); getchar(); run(take); }'
    )
    (lab.folder / "b.cc").write_text(
        "extern void *(*volatile hook)(long);\n"
        'extern "C" void run(void *(*take)(long)) { hook = [](long) -> void * { throw 1; };\n'
        "  try { take(1 << 30); } catch (int) {} }"
    )
    lab.run("cc", "-O2", "-rdynamic", "-o", "a", "a.c")
    lab.run("g++", "-O2", "-shared", "-fPIC", "-o", "b.so", "b.cc")
    target = lab.start_ready(["./a"])
    tracer = lab.attach(target.pid, "--sample", "--allocator", "malloc=take")
    target.stdin.write(b"\n")
    assert "take in a may throw" in read_line(tracer.stderr)
    assert target.finish(stdin=b"\n").returncode == 0


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_bad_alloc_is_still_caught(lab, allocator):
    command = ["env", f"LD_PRELOAD={PRELOADS[allocator]}", *fixture("operators", "later", "fails")]
    target = lab.start_ready(command)
    tracer = lab.attach(target.pid, "--sample=1")
    assert target.finish(stdin=b"\n").output == "caught\n" * 3 + "done\n"
    assert_spliced(tracer.finish(), tracer.dump.process)
    assert tracer.dump.total("live_bytes", "fails()") == 3 * 777


@pytest.mark.parametrize("allocator, live", [("jemalloc", 50117), ("mimalloc", 110320)])
def test_an_allocators_own_interface(lab, allocator, live):
    dump = sample_later(lab, "extensions", allocator, PRELOADS[allocator])
    own = 0 if allocator == "jemalloc" else dump.total("live_bytes", "mi_heap_new")
    assert (
        0 <= dump.total("live_bytes", allocator) - own - live < (allocator == "mimalloc") * 8192 + 1
    )


def test_a_named_allocator(lab):
    names = "malloc=zone_get:2,free=zone_put:2"
    heap = sample_later(lab, "extensions", "zone", "", "--allocator", names).process["heap"]
    assert (heap["allocations"], heap["live_bytes"]) == (2, 3000)


def sample_pool_program(lab, *flags):
    """Builds a.c, and samples every block from its line of input until it ends."""
    lab.run("cc", "-O2", *flags, "-o", "a", "a.c")
    target = lab.start_ready(["./a"])
    tracer = lab.attach(target.pid, "--sample=1", "--allocator", "pool_")
    assert target.finish(stdin=b"\n").returncode == 0
    return tracer.finish()


def test_a_named_free_that_does_nothing(lab):
    (lab.folder / "a.c").write_text(
        "#include <stdio.h>\nchar pool[1000], *next = pool;\n"
        "__attribute__((noipa)) void *pool_malloc(long size) { return (next += size) - size; }\n"
        "__attribute__((noipa)) void pool_free(void *block) {}\n"
        'int main(void) { puts("ready"); fflush(stdout); getchar();\n'
        "  pool_free(pool_malloc(100)); pool_malloc(30); }"
    )
    tracer = sample_pool_program(lab)
    assert_spliced(tracer, tracer.dump.process)
    assert [tracer.dump.total(key, "main") for key in ("frees", "live_bytes")] == [1, 30]


HELPER_USES = {
    "none": ("malloc(10000)", []),
    "call": ("helper(10000)", []),
    "jump": ("neighbour(5000)", ["-DNEIGHBOUR"]),
    "address": ("(pointer = helper, pointer(10000))", []),
    "fixed address": ("(pointer = helper, pointer(10000))", ["-fno-pie", "-no-pie"]),
    "low address": ("(pointer = helper, pointer(10000))", ["-fno-pie", "-no-pie", "-fuse-ld=lld"]),
    "table": ("table(10000)", ["-DTABLE"]),
}


@pytest.mark.parametrize("use", HELPER_USES)
def test_a_named_function_that_jumps_to_a_helper_hides_no_other_caller(lab, use):
    call, flags = HELPER_USES[use]
    (lab.folder / "a.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\n#define OWN __attribute__((noipa))\n"
        "OWN static void *helper(long n) { void *p = malloc(n); if (!p) abort(); return p; }\n"
        "#ifdef NEIGHBOUR\nOWN void *neighbour(long n) { return helper(2 * n); }\n#endif\n"
        "#ifdef TABLE\nvoid *(*volatile table)(long) = helper;\n#endif\n"
        "char pool[1000], *next = pool; void *volatile kept, *(*volatile pointer)(long);\n"
        "OWN void *pool_malloc(long n) { return n > 64 ? helper(n) : (next += n) - n; }\n"
        "OWN void pool_free(void *block) {}\n"
        'int main(void) { puts("ready"); fflush(stdout); getchar();\n'
        f"  kept = {call}; pool_malloc(300); }}"
    )
    tracer = sample_pool_program(lab, *flags)
    assert tracer.dump.total("live_bytes", "main") == 10300
    if use == "none":
        assert_spliced(tracer, tracer.dump.process)
    else:
        assert "ends in a shared helper" in tracer.report


def test_a_named_function_may_end_in_a_built_in_allocator(lab):
    (lab.folder / "a.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\nint count;\n"
        "__attribute__((noipa)) void *pool_malloc(long n) { count++; return malloc(n); }\n"
        "__attribute__((noipa)) void pool_free(void *block) { count--; free(block); }\n"
        'int main(void) { puts("ready"); fflush(stdout); getchar();\n'
        "  pool_free(pool_malloc(100)); pool_malloc(30); }"
    )
    # At a fixed address, the room for its landings would depend on where its heap happens to start.
    tracer = sample_pool_program(lab, "-static-pie")
    assert_spliced(tracer, tracer.dump.process)
    assert tracer.dump.total("live_bytes", "main") == 30


def test_a_named_allocator_that_moves_the_break_keeps_its_room(lab):
    """Without randomization the heap lies right behind the program, in reach of its jumps."""
    target = lab.start_ready(["setarch", "-R", *fixture("extensions", "later", "bump")])
    _, dump = sample_steps(lab, target, 1, "--allocator", "bump_")
    heap = dump.process["heap"]
    assert (heap["allocations"], heap["live_bytes"]) == (64, 48 * MIB)
    (line,) = [line for line in Path(f"/proc/{target.pid}/maps").open() if "[heap]" in line]
    start = int(line.split("-")[0], 16)
    starts = [int(line.split("-")[0], 16) for line in gate_mappings(target.pid)]
    assert not [each for each in starts if 0 < each - start < 2048 * MIB]


@each_allocator
def test_no_free_is_missed_between_threads(lab, preload):
    target = lab.start_ready(
        ["env", f"LD_PRELOAD={preload}", *fixture("sampled", "later", "hand_over")]
    )
    _, dump = sample_steps(lab, target, "2K")
    assert dump.total("live_blocks", "make_blocks") == dump.total("live_blocks", "free_blocks") == 0
    assert abs(dump.process["heap"]["allocations"] - 600000) < 30000


def test_a_stored_pointer_to_free(lab):
    _, dump = sample_steps(lab, lab.start_ready(fixture("spliced", "stores_free")), 1)
    assert [dump.total(key, "stores_free") for key in ("frees", "live_bytes")] == [100, 0]


@pytest.mark.libc
def test_a_second_libc_that_is_loaded_later(lab):
    command = fixture("spliced", "later", "loads", "apart", *fixture("plugin_own.so"))
    target = lab.start_ready(command)
    tracer = lab.attach(target.pid, "--sample=1")
    target.stdin.write(b"\n")
    target.expect("ready")
    time.sleep(1)
    target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert_spliced(tracer, dump.process)
    assert dump.total("live_bytes", line=("plugin_own.c", "lost")) == 10000
    assert not is_probed(target.pid)


@pytest.mark.libc
@pytest.mark.parametrize("how", ["deep", "apart"])
def test_a_library_that_binds_to_its_own_malloc(lab, how):
    command = fixture("spliced", "loads", how, *fixture("plugin_own.so"))
    tracer, dump = sample_steps(lab, lab.start_ready(command), 1)
    assert_spliced(tracer, dump.process)
    assert dump.total("live_bytes", line=("plugin_own.c", "lost")) == 10000

    run, dump, process = sample(lab, command, 1, "", "--follow", stdin=b"\n")
    assert_spliced(run, process)
    assert dump.total("live_bytes", line=("plugin_own.c", "lost")) == 10000
    assert dump.total("allocations", "make_for_plugin") == (how == "deep")
    assert dump.total("live_bytes", "make_for_plugin") == 0


@pytest.mark.kernel
@pytest.mark.parametrize("follows", [True, False])
def test_a_child_is_sampled_and_restored(lab, follows):
    target = lab.start_ready(fixture("spliced", "forks"))
    tracer = lab.attach(target.pid, "--sample=64K", "--follow" if follows else "--no-follow")
    target.step()
    (child,) = target.children()
    assert is_probed(child)
    dump = tracer.finish(signal.SIGINT).dump
    assert not is_probed(target.pid) and not is_probed(child)
    assert dump.total("live_bytes", "hold", process=dump.processes[0]) == 0
    if follows:
        assert_spliced(tracer, dump.processes[1])
        assert_near(dump, "hold", 16 * MIB)


def test_more_threads_than_slots(lab):
    _, dump = sample_steps(lab, lab.start_ready(fixture("spliced", "crowd", 8192, 64)), "16K")
    assert_near(dump, "hold_share", 64 * MIB)


@pytest.mark.kernel
@pytest.mark.parametrize("call", ["nanosleep", "poll", "filtered_poll", "epoll_wait", "sigsuspend"])
def test_a_wait_ends_as_it_would_have(lab, call):
    target = lab.start_ready(fixture("spliced", "waits", call, 3))
    tracer = lab.attach(target.pid, "--sample=64K")
    if call == "sigsuspend":
        target.send_signal(signal.SIGUSR1)
    target.step()
    assert_spliced(tracer.finish(signal.SIGINT), tracer.dump.process)


@pytest.mark.kernel
def test_a_signal_during_the_errand_still_interrupts_the_call(lab):
    target = lab.start_ready(fixture("spliced", "waits", "interrupted_read"))
    tracer = lab.memtrace("-o", "dump.json", "--sample", "-p", target.pid)
    with open(f"/proc/{target.pid}/statm", "rb", buffering=0) as sizes:
        before = os.pread(sizes.fileno(), 20, 0).split()[0]
        while os.pread(sizes.fileno(), 20, 0).split()[0] == before and tracer.poll() is None:
            continue
    target.send_signal(signal.SIGUSR1)
    target.expect("done")


@pytest.mark.parametrize("scenario", ["busy", "idle"])
def test_on_one_processor_the_thread_gets_its_turn(lab, scenario):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    target = lab.start_ready([*pinned, *fixture("spliced", scenario)])
    tracer = lab.start([*pinned, MEMTRACE, "-o", "dump.json", "--sample", "-p", target.pid])
    tracer.wait_for_tracing()
    assert_spliced(tracer.finish(signal.SIGINT), tracer.dump.process)


def assert_falls_back(lab, target, reason, foretold=True):
    if foretold:
        assert reason in lab.read("doctor", "-p", target.pid).output
        assert reason in lab.refuse("--sample", "--via", "gate", "-p", target.pid)
    tracer = lab.attach(target.pid, "--sample=64K")
    notice = read_line(tracer.stderr)
    assert re.search(rf"inside BPF, since .*{reason}.*Each such call costs [\d.]+ us", notice)
    return tracer


def test_a_thread_in_a_long_write_is_left_alone(lab):
    target = lab.start_ready(fixture("spliced", "waits", "write"))
    wait_until(lambda: status_field(target.pid, "State") == "S")
    assert_falls_back(lab, target, "stopped without harm")
    assert target.finish().returncode == 0


def test_a_signal_that_a_wait_blocks_stays_blocked(lab):
    target = lab.start_ready(fixture("spliced", "waits", "masked_ppoll"))
    wait_until(lambda: int(status_field(target.pid, "SigBlk"), 16))
    target.send_signal(signal.SIGUSR1)
    assert_falls_back(lab, target, "stopped without harm", foretold=False)
    target.step()


@pytest.mark.kernel
@pytest.mark.parametrize("kind", ["mild_filter", "mdwe"])
def test_a_confined_process_that_can_be_spliced(lab, kind):
    target = lab.start_ready(fixture("spliced", "confined", kind))
    assert "can splice the gate" in lab.read("doctor", "-p", target.pid).output
    assert not gate_mappings(target.pid)
    tracer, dump = sample_steps(lab, target)
    assert_spliced(tracer, dump.process)


@pytest.mark.kernel
@pytest.mark.parametrize(
    "kind, reason",
    [
        ("strict_filter", "seccomp filter forbids the memfd_create"),
        ("no_descriptors", "no descriptor to spare"),
        ("full", "address space is full"),
    ],
)
def test_a_confined_process_that_cannot(lab, kind, reason):
    target = lab.start_ready(fixture("spliced", "confined", kind))
    tracer = assert_falls_back(lab, target, reason)
    target.step()
    process = tracer.finish(signal.SIGINT).dump.process
    assert (process["via"], process["sampler"]) == ("uprobes", "bpf")
    assert_near(tracer.dump, "hold", 16 * MIB)
    assert not is_probed(target.pid) and not gate_mappings(target.pid)


def test_a_stopped_process_stays_stopped(lab):
    target = lab.start_ready(fixture("spliced", "steps"))
    target.stop()
    assert_falls_back(lab, target, "it is stopped").finish(signal.SIGINT)
    assert status_field(target.pid, "State") == "T"


@pytest.mark.parametrize(
    "setting, reason",
    [
        ("mount -o remount,ro,bind /proc", "cannot be opened for writing"),
        # Few machines have shadow stacks, so the process only seems to have one.
        ("for f in /proc/$0/status /proc/$0/task/*/status; do mount -B status $f; done", "shadow"),
    ],
)
def test_an_obstacle_that_proc_shows(lab, setting, reason):
    target = lab.start_ready(fixture("spliced", "steps"))
    status = re.sub("x86_Thread.*\n", "", Path(f"/proc/{target.pid}/status").read_text())
    (lab.folder / "status").write_text(status + "x86_Thread_features:\tshstk\n")
    memtrace = ["unshare", "-m", "sh", "-ec", f'{setting}; exec "$@"', target.pid, MEMTRACE]
    assert reason in lab.start([*memtrace, "doctor", "-p", target.pid]).finish().output
    tracer = lab.start([*memtrace, "-o", "dump.json", "--sample=64K", "-p", target.pid])
    tracer.wait_for_tracing()
    target.step()
    assert reason in tracer.finish(signal.SIGINT).report
    assert_near(tracer.dump, "hold", 16 * MIB)
    assert not gate_mappings(target.pid)


@pytest.mark.parametrize("build, helps", [("spliced", True), ("spliced-musl", False)])
def test_preloading_is_advised_only_where_it_would_help(lab, build, helps):
    target = lab.start_ready(fixture(build, "leaks", 16, 1))
    target.stop()
    tracer = assert_falls_back(lab, target, "it is stopped")
    target.send_signal(signal.SIGCONT)
    while "to cut that" not in (warning := read_line(tracer.stderr)):
        assert warning
    assert ("LD_PRELOAD" in warning) == helps and "larger size" not in warning
    tracer.finish(signal.SIGINT)


def test_a_selection_keeps_a_busy_process(host):
    leaker = host.start_ready(fixture("spliced", "leaks", 4 * MIB, 20))
    tracer = host.select("--comm", "spliced", "--sample=4M")
    time.sleep(2)
    process = tracer.finish(signal.SIGINT).dump.process
    assert process["via"] == "gate" and "let_go" not in process
    assert tracer.dump.sites(line=("spliced.c", "leak"))
    assert not is_probed(leaker.outer_pid)


def test_a_container_that_forbids_running_memory_files(lab):
    setting = "/proc/sys/vm/memfd_noexec"
    script = f'mount -t tmpfs none /tmp; [ ! -e {setting} ] || echo 2 > {setting}; "$@"; true'
    unshare = ["unshare", "-pfmn", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"]
    # The new /tmp would hide the fixture's full path, if the project lies there.
    target = lab.start_ready(["env", "-C", FIXTURES, *unshare, "./spliced", "steps"])
    (shell,) = target.children()
    (pid,) = Path(f"/proc/{shell}/task/{shell}/children").read_text().split()
    tracer = lab.attach(pid, "--sample=64K")
    target.step()
    assert_spliced(tracer.finish(signal.SIGINT), tracer.dump.process)
    assert_near(tracer.dump, "hold", 16 * MIB)


def test_via_uprobes_puts_nothing_into_a_process(lab):
    target = lab.start_ready(fixture("spliced", "steps"))
    tracer, dump = sample_steps(lab, target, "64K", "--via", "uprobes")
    assert dump.process["via"] == "uprobes" and not gate_mappings(target.pid)
    assert_near(dump, "hold", 16 * MIB)
    run, _, _ = sample(lab, ["cat", "/proc/self/maps"], "64K", "", "--via", "uprobes")
    assert "memtrace" not in run.output
    assert "give auto, uprobes or gate" in lab.refuse("--via", "bpf", "--", "true")


@pytest.mark.kernel
@pytest.mark.parametrize("leaves_first", ["fine", "coarse"])
def test_two_memtraces_share_the_gate_and_the_last_restores(lab, leaves_first):
    target = lab.start_ready(fixture("spliced", "steps"))
    intervals = {"first": "32K", "fine": "8K", "coarse": "128K"}
    tracers = {
        name: lab.attach(target.pid, f"--sample={interval}", "-o", name)
        for name, interval in intervals.items()
    }
    target.step()
    order = sorted(tracers, key=lambda name: name != leaves_first)
    for held, name in enumerate(order, 1):
        assert is_probed(target.pid)
        tracers[name].finish(signal.SIGINT)
        assert_near(lab.dump(name), "hold", held * 16 * MIB)
        target.step()
    assert not is_probed(target.pid)
    assert lab.dump("fine").document["sample_interval"] == 32 << 10
    assert "the interval is that one's 32" in tracers["fine"].report


@pytest.mark.kernel
@pytest.mark.parametrize("first", ["exact", "sampled"])
def test_beside_the_uprobes_of_an_exact_memtrace(lab, first):
    target = lab.start_ready(fixture("spliced", "steps"))
    flags = {"exact": [], "sampled": ["--sample=64K"]}
    order = sorted(flags, key=lambda name: name != first)
    tracers = {name: lab.attach(target.pid, *flags[name], "-o", name) for name in order}
    time.sleep(0.5)
    target.step()
    for name in order:
        tracers[name].finish(signal.SIGINT)
    assert lab.dump("exact").process["heap"]["live_bytes"] == 16 * MIB
    assert lab.dump("sampled").process["via"] == "gate"
    assert_near(lab.dump("sampled"), "hold", 16 * MIB)
    assert not is_probed(target.pid)


def start_debugger(lab, pid):
    debugger = lab.start(["gdb", "-q", "-nx", "-iex", "set debuginfod enabled off", "-p", pid])

    def command(text):
        debugger.stdin.write(f"{text}\necho \\nover\\n\n".encode())
        while (line := read_line(debugger.stdout)) != "over\n":
            assert line

    command("set breakpoint always-inserted on")
    return debugger, command


def test_a_process_under_a_debugger_falls_back(lab):
    target = lab.start_ready(fixture("spliced", "steps"))
    start_debugger(lab, target.pid)
    assert_falls_back(lab, target, "as by a debugger")


@pytest.mark.port
def test_a_breakpoint_on_a_diverted_byte_is_a_gap(lab):
    target = lab.start_ready(fixture("spliced", "idle"))
    tracer = lab.attach(target.pid, "--sample=1K")
    (state,) = [int(line.split("-")[0], 16) for line in gate_mappings(target.pid) if "rw-p" in line]
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(state + 80)
        first_change = int.from_bytes(memory.read(8), "little") % (1 << 55)
    debugger, command = start_debugger(lab, target.pid)
    command(f"break *{first_change}")
    time.sleep(1.5)
    command("detach")
    debugger.finish()
    time.sleep(0.5)
    target.step()
    process = tracer.finish(signal.SIGINT).dump.process
    assert process["dropped_events"] > 0 and "a debugger or another" in process["notes"][0]
    assert process["heap"]["allocations"] > 100 and process["heap"]["live_bytes"] == 0
    assert not is_probed(target.pid)


def test_max_overhead_widens_the_interval_first(lab):
    for preload in ("", GATE):
        command = ["env", f"LD_PRELOAD={preload}", *fixture("spliced", "leaks", 400000, 100)]
        target = lab.start_ready(command)
        tracer = lab.attach(target.pid, "--sample=1K", "--max-overhead=10")
        assert re.search(r"is sampled only every .* made it .* slower", read_line(tracer.stderr))
        time.sleep(1.5)
        dump = tracer.finish(signal.SIGINT).dump
        assert "let_go" not in dump.process and dump.document["sample_interval"] > 1024
        assert dump.total("live_bytes", line=("spliced.c", "leak")) > 0
        assert dump.total("live_bytes", "leaks") - dump.total("live_bytes", "leak_now_and_then") < (
            3 * dump.document["sample_interval"]
        )
        lab.dismiss(target)


# Under emulation a case takes minutes, and the kernel sees no difference between allocators.
@pytest.mark.parametrize(
    "build, scenario, preload",
    [
        pytest.param("spliced", "busy", "", marks=pytest.mark.kernel),
        pytest.param("spliced", "idle", "", marks=pytest.mark.kernel),
        *[("spliced", "busy", preload) for preload in PRELOADS.values() if preload],
        ("spliced-musl", "busy", ""),
        ("spliced-jemalloc", "idle", ""),
    ],
)
def test_a_death_after_any_step_does_no_harm(lab, build, scenario, preload):
    command = ["env", f"LD_PRELOAD={preload}", *fixture(build, scenario)]
    run = lab.start(fixture("splice_steps", *command)).finish()
    assert run.returncode == 0, run.output + run.report
    assert int(run.output.split()[0]) > 30
