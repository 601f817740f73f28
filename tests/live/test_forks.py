"""A forked child shares its parent's ledger until one of them changes it."""

import pytest
from harness import status_field

pytestmark = pytest.mark.sources

BLOCKS = 200_000
CHILDREN = 20

# Child N frees the Nth block, and the parent frees the last. Each step waits for a line of input.
SOURCE = r"""
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile blocks[BLOCKS];

static void step(void)
{
    char byte;

    if (write(1, "done\n", 5) != 5 || read(0, &byte, 1) < 0)
        abort();
}

int main(void)
{
    int ends[2];
    char byte;

    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(16);
    if (pipe(ends) != 0)
        abort();
    step();
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() == 0) {
            free(blocks[i]);
            close(ends[1]);
            _exit(read(ends[0], &byte, 1) != 0);
        }
    }
    free(blocks[BLOCKS - 1]);
    step();
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
}
"""


def test_children_of_a_large_process_cost_little_and_keep_their_own_figures(lab):
    (lab.folder / "family.c").write_text(SOURCE)
    lab.run("cc", "-g", f"-DBLOCKS={BLOCKS}", f"-DCHILDREN={CHILDREN}", "-o", "family", "family.c")
    # A sanitizer's quarantine would count as memory in use.
    lab.environment["ASAN_OPTIONS"] = "quarantine_size_mb=0"
    run = lab.launch(["./family"], "--follow")
    run.expect("done")
    before = int(status_field(run.pid, "RssAnon")) * 1024
    run.step()
    added = int(status_field(run.pid, "RssAnon")) * 1024 - before
    assert run.finish().returncode == 0, run.report

    # A copy for each child would take at least 32 bytes for each block.
    assert added < CHILDREN * BLOCKS * 8
    dump = run.dump
    assert len(dump.processes) == CHILDREN + 1 and dump.findings == []
    for process in dump.processes:
        (site,) = dump.sites("main", process=process)
        assert site["allocations"] == (BLOCKS if process is dump.processes[0] else 0)
        assert site["frees"] == 1
        assert site["live_blocks"] == site["scan"]["reachable"]["blocks"] == BLOCKS - 1
