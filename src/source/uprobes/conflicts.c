#include "source/uprobes/conflicts.h"

#include <unistd.h>

#include "object/probe.h"
#include "source/uprobes/link_closer.h"
#include "stack/mapped_files.h"

/* A conflict is between probes on one file, whichever processes they are for. */
bool conflicts_check(struct programs *programs, uint32_t pid, struct error *error)
{
    struct mapped_files *files = mapped_files_open(pid, NULL);
    struct link_closer *closer = link_closer_create();
    link_list links = {0};
    bool are_placed = true;

    VECTOR_FOR_EACH(object, &files->store.objects) {
        struct link_request request = {*object, (uint32_t)getpid(),
                                       .perf_links = !programs->multi_links,
                                       .groups = GROUPS_WITHOUT_GATE};

        are_placed = are_placed && links_attach(programs, &request, &links, error);
    }
    link_closer_add(closer, &links);
    link_closer_destroy(closer);
    mapped_files_close(files);
    return are_placed;
}
