"""The C heap of a Go program."""

import re
import signal

import pytest
from harness import FIXTURES, fixture, is_probed, is_ptraced, wait_until

pytestmark = pytest.mark.skipif(not (FIXTURES / "cgo").exists(), reason="it needs Go to build")


def callers(dump, site):
    return [name for name in dump.functions(site["stack"]) if re.match(r"main\.[^_]", name or "")]


def assert_heap_is_known(dump, steps):
    """The last lost blocks can linger on a stack."""
    (lost,) = dump.sites(line=("cgo.go", "lose"))
    (kept,) = dump.sites("main.(*store).keep")
    assert (lost["live_bytes"], kept["live_bytes"]) == (steps * 30000, steps * 5000)
    assert callers(dump, lost) == ["main.loseBlock", "main.main"]
    assert lost["stack_complete"] and kept["stack_complete"]
    assert lost["scan"]["lost"]["blocks"] >= steps * 10 - 2
    assert kept["scan"]["reachable"]["blocks"] == steps * 10
    assert dump.findings == []


@pytest.mark.sources
@pytest.mark.parametrize("program", ["cgo", "cgo-static", "cgo-stripped"])
def test_launched(lab, program):
    run = lab.trace(fixture(program), stdin=b"\n" * 5)
    assert run.output == "ready\n" + "done\n" * 5 + "50 map[]\n"
    assert_heap_is_known(run.dump, 5)
    assert "main.loseBlock" in run.report.split("STEADY  ")[0]
    assert "main.(*store).keep  " in run.report and "LOST MAPPINGS" not in run.report
    # Whichever function has found Go's heap full is not blamed for it.
    assert program == "cgo-stripped" or "main." not in run.report.split("MAPPED  ")[1]


@pytest.mark.kernel
@pytest.mark.sources("uprobes")
@pytest.mark.native
def test_attached_and_scanned(lab):
    target = lab.start_ready(fixture("cgo"))
    tracer = lab.attach(target.pid, "--scan")
    for _ in range(3):
        target.step()
    assert_heap_is_known(tracer.finish(signal.SIGINT).dump, 3)
    assert target.finish().output == "30 map[]\n"


def test_as_a_child(lab):
    run = lab.trace(["sh", "-c", '"$0"; true', *fixture("cgo")], "--follow", stdin=b"\n\n")
    assert_heap_is_known(run.dump, 2)


@pytest.mark.sources("auto")
@pytest.mark.parametrize("program", ["cgo", "cgo-static"])
def test_sampled(lab, program):
    dump = lab.trace(fixture(program), "--sample=1K", stdin=b"\n" * 30).dump
    assert dump.process["sampler"] == "gate"
    assert dump.total("live_bytes", "main.loseBlock") == pytest.approx(900000, rel=0.2)


def undisturbed(rounds):
    return f"{rounds * 10} map[user defined signal 1:{rounds}]\n"


@pytest.mark.sources
def test_a_launched_program_gets_only_its_own_signals(lab):
    run = lab.trace(fixture("cgo", "busy"), stdin=b"\n" * 10)
    assert run.output.endswith("done\n" + undisturbed(10))
    assert run.dump.total("frees", "main.churn") == 800 and run.dump.findings == []


@pytest.mark.kernel
@pytest.mark.sources("auto")
@pytest.mark.native
def test_a_running_program_is_not_disturbed_by_any_way_to_trace_it(lab):
    target = lab.start_ready(["nice", "-n", "19", *fixture("cgo", "busy")])
    ways = [["--via", "uprobes", "--scan"], ["--via", "gate", "--scan"], ["--sample=1K"]]
    for flags in ways:
        tracer = lab.attach(target.pid, *flags)
        target.step()
        tracer.catch_up()
        target.step()
        dump = tracer.finish(signal.SIGINT).dump
        assert dump.total("live_bytes", "main.loseBlock") > 0 and dump.findings == []
        assert "--scan" not in flags or dump.process["heap"]["scan"], tracer.report
        wait_until(lambda: not is_probed(target.pid) and not is_ptraced(target.pid))
    assert target.finish().output == undisturbed(2 * len(ways))


@pytest.mark.sources("gate")
def test_a_go_function_is_never_taken_for_an_allocator(lab):
    allocator = "malloc=runtime.mallocgc,free=main.churn"
    run = lab.trace(fixture("cgo"), "--allocator", allocator, stdin=b"\n")
    assert run.output.endswith("10 map[]\n") and "runtime.mallocgc" in run.report
    assert_heap_is_known(run.dump, 1)


def test_a_program_without_cgo_is_told_what_helps(lab):
    assert "runtime/pprof" in lab.refuse("--", "gofmt")
