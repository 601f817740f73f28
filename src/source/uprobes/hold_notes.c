#include "source/uprobes/hold_notes.h"

#include <bpf/bpf.h>
#include <stdatomic.h>

static struct programs *programs_of(struct holds *holds)
{
    return ((struct hold_notes *)holds)->programs;
}

static bool take(struct holds *holds, uint32_t tid, int signal)
{
    int map = programs_of(holds)->holds_descriptor;
    int sent = 0;

    return (!signal || (bpf_map_lookup_elem(map, &tid, &sent) == 0 && sent == signal)) &&
           bpf_map_delete_elem(map, &tid) == 0;
}

static uint32_t find(struct holds *holds, int signal)
{
    int map = programs_of(holds)->holds_descriptor;
    uint32_t tid;
    int sent;

    for (const uint32_t *last = NULL; bpf_map_get_next_key(map, last, &tid) == 0; last = &tid) {
        if (bpf_map_lookup_elem(map, &tid, &sent) == 0 && sent == signal)
            return tid;
    }
    return 0;
}

/* After the fence, each thread either sees the flag or has its note in the map already. */
static void forbid_sigstop(struct holds *holds)
{
    programs_of(holds)->shared->is_leaving = true;
    atomic_thread_fence(memory_order_seq_cst);
}

struct hold_notes hold_notes_of(struct programs *programs)
{
    return (struct hold_notes){{take, find, forbid_sigstop}, programs};
}
