/* The part of the gate that the kernel and memtrace write to from outside. */
#include "arch/arch.h"
#include "gate/gate.h"

/* The kernel finds a semaphore by its offset in the file, so it needs a page of its own. */
__attribute__((aligned(ARCH_MAX_PAGE_BYTES), used)) volatile struct gate_state gate_state = {
    .magic = GATE_MAGIC};
