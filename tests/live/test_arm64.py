"""What only arm64 has: tagged and signed pointers, wide addresses and scalable vectors."""

import signal

import pytest
from harness import fixture, is_probed, scanned_bytes
from test_splicing import assert_spliced, sample_steps

pytestmark = [pytest.mark.machine("aarch64"), pytest.mark.port]


@pytest.mark.sources
def test_a_tagged_pointer_holds_its_block(lab):
    verdicts = scanned_bytes(lab.trace(fixture("arm64", "tags")).dump.process)
    assert (verdicts["reachable"], verdicts["lost"]) == (1000, 300)


@pytest.mark.sources
@pytest.mark.parametrize("build", ["arm64", "arm64-v8.3"])
def test_blocks_at_the_highest_addresses(lab, build):
    """From version 8.3 on, a function may return by an instruction that takes no probe."""
    flags = ["--allocator", "malloc=high_malloc,free=high_free"]
    run = lab.trace(fixture(build, "high"), *flags)
    heap, verdicts = run.dump.process["heap"], scanned_bytes(run.dump.process)
    assert (heap["allocations"], heap["frees"], heap["live_bytes"]) == (5, 1, 7312), run.output
    assert (verdicts["reachable"], verdicts["lost"]) == (7008, 304), run.report
    assert all(site["stack_complete"] for site in run.dump.process["sites"])


def test_a_splice_leaves_the_scalable_vectors_alone(lab):
    target = lab.start_ready(fixture("arm64", "vectors"))
    tracer, dump = sample_steps(lab, target)
    assert_spliced(tracer, dump.process)
    assert dump.total("live_bytes", "vectors") == pytest.approx(1 << 20, abs=1)
    assert not is_probed(target.pid)
    assert target.finish(signal.SIGTERM).returncode == -signal.SIGTERM
