#include "scan/scan.h"

struct site_scan *scan_site(struct scan *scan, uint32_t site)
{
    struct scanned_site *entry = word_map_obtain(&scan->sites, (uint64_t)site + 1);

    entry->scan.site = site;
    return &entry->scan;
}

void scan_destroy(struct scan *scan)
{
    if (!scan)
        return;
    WORD_MAP_FOR_EACH(entry, &scan->sites)
        free(entry->scan.path);
    VECTOR_FOR_EACH(type, &scan->types)
        free(type->mangled);
    vector_free(&scan->types);
    vector_free(&scan->fork_edges);
    word_map_free(&scan->sites);
    word_map_free(&scan->holdings);
    word_map_free(&scan->pool_sites);
    scan_destroy(scan->of_pools);
    heap_graph_destroy(scan->graph);
    free(scan);
}

int root_area_compare(const void *left, const void *right)
{
    return ORDER(((const struct root_area *)left)->span.start,
                 ((const struct root_area *)right)->span.start);
}

void scan_plan_free(struct scan_plan *plan)
{
    vector_free(&plan->memory);
    vector_free(&plan->dead);
    vector_free(&plan->roots);
    vector_free(&plan->words);
    vector_free(&plan->fork_locals);
    vector_free(&plan->ignored);
    vector_free(&plan->modules);
}
