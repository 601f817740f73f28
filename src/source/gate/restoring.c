#include "source/gate/restoring.h"

#include <fcntl.h>
#include <unistd.h>

#include "source/gate/claims.h"
#include "source/gate/journal.h"
#include "source/gate/spliced_file.h"

enum {
    MAX_DESCENDANTS = 1 << 16
};

/* Returns whether the process has a gate, which its children may have inherited. */
static bool restore(uint32_t pid)
{
    uint32_t tid = proc_find_thread(pid, 0);
    AUTO_CLOSE int memory = tid ? proc_open(tid, "mem", O_RDWR) : -1;

    if (memory < 0 || !claims_begin_turn(memory))
        return false;

    struct proc_maps maps = proc_read_maps(tid);
    bool has_gate = false;
    bool is_claimed = false;

    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        if (mapping->executable && spliced_file_is_gate(mapping)) {
            has_gate = true;
            is_claimed |= claims_exist(tid, mapping, NULL);
        }
    }

    code_changes changes = is_claimed ? (code_changes){0} : journal_read(tid, memory, &maps);
    code_changes_undo(pid, memory, &changes);
    vector_free(&changes);
    proc_maps_free(&maps);
    claims_end_turn(memory);
    return has_gate && !is_claimed;
}

/* A child that is forked after its parent was restored inherits nothing. */
void restoring_run(uint32_t pid)
{
    number_list pids = {0};

    vector_push(&pids, pid);
    for (size_t i = 0; i < pids.count && i < MAX_DESCENDANTS; i++) {
        number_list more =
            restore(pids.items[i]) ? proc_list_children(pids.items[i]) : (number_list){0};

        vector_append(&pids, more.items, more.count);
        vector_free(&more);
    }
    vector_free(&pids);
}
