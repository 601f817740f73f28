#include "arch/probe_site.h"

#include <sys/param.h>

#include "arch/distant_branches.h"
#include "arch/instruction_flow.h"
#include "arch/probe_candidates.h"

enum {
    MAX_FUNCTION_BYTES = 1 << 20
};

/* From a branch's target on, an instruction can be passed without the entry, or passed twice. */
static void cut_at(struct probe_candidates *prologue, uint64_t target)
{
    while (target > prologue->items[0].point.address &&
           prologue->items[prologue->count - 1].point.address >= target)
        prologue->count--;
}

static void cut_at_own_branches(struct code_reader *reader, struct span function,
                                struct probe_candidates *prologue)
{
    struct instruction_flow flow = {.next = function.start};

    while (prologue->count > 1 && flow.next < function.end) {
        bool is_known = function.end - function.start <= MAX_FUNCTION_BYTES &&
                        instruction_flow_read(reader, flow.next, &flow) &&
                        (flow.kind != FLOW_JUMP || flow.target || flow.slot);

        cut_at(prologue, is_known ? flow.target : function.start + 1);
    }
}

typedef VECTOR(struct probe_candidates) prologue_list;

/* A function's cold part, or hand-written code, can branch into it from anywhere in the file. */
static void cut_at_distant_branch(void *context, uint64_t branch __attribute__((unused)),
                                  uint64_t target)
{
    VECTOR_FOR_EACH(prologue, (prologue_list *)context)
        cut_at(prologue, target);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct probe_candidate *a = left;
    const struct probe_candidate *b = right;

    return ORDER(b->merit, a->merit) ?: ORDER(a->point.address, b->point.address);
}

void probe_sites_choose(struct machine_code code, struct probe_site *sites, size_t count)
{
    struct code_reader reader = {.code = code};
    struct span all = {UINT64_MAX, 0};
    prologue_list prologues = {0};

    for (size_t i = 0; i < count; i++) {
        struct probe_candidates prologue = probe_candidates_read(&reader, &sites[i]);

        cut_at_own_branches(&reader, sites[i].function, &prologue);
        if (prologue.count > 1)
            all = (struct span){MIN(all.start, sites[i].function.start),
                                MAX(all.end, prologue.items[prologue.count - 1].point.address + 1)};
        vector_push(&prologues, prologue);
    }
    if (all.end)
        distant_branches_visit(code, all, cut_at_distant_branch, &prologues);
    for (size_t i = 0; i < count; i++) {
        struct probe_candidates *prologue = &prologues.items[i];

        qsort(prologue->items, prologue->count, sizeof(struct probe_candidate), compare_candidates);
        sites[i].point_count = MIN(prologue->count, (size_t)PROBE_SITE_MAX_POINTS);
        for (size_t point = 0; point < sites[i].point_count; point++)
            sites[i].points[point] = prologue->items[point].point;
    }
    vector_free(&prologues);
}
