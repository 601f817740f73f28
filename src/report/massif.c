#include "report/massif.h"

#include <inttypes.h>

#include "analysis/call_tree.h"
#include "analysis/coverage.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    MAX_DEPTH = 200,      /* as in massif itself */
    SMALLEST_SHARE = 1000 /* lighter branches are summed; ms_print's own default is 1% */
};

struct massif {
    FILE *out;
    const struct profile *profile;
    const struct profile_process *process;
    const struct text_options *options;
    struct folding *folding;
    unsigned snapshots;
};

/* ms_print takes # for the start of a comment. */
static void put_text(FILE *out, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    for (char *at = printable; (at = strchr(at, '#'));)
        *at = '_';
    fputs(printable, out);
}

static void put_label(struct massif *massif, uint32_t index)
{
    if (index >= massif->profile->frames.count) {
        fputs("0x0: " LABEL_NO_STACK, massif->out);
        return;
    }

    const struct profile_frame *frame = &massif->profile->frames.items[index];
    const char *name = folding_name(massif->folding, index) ?: "???";
    AUTO_FREE char *label =
        frame->file && frame->line
            ? string_format("%s (%s:%u)", name, path_basename(frame->file), frame->line)
            : string_format("%s (in %s)", name, frame->module ?: "generated code");
    fprintf(massif->out, "0x%" PRIX64 ": ", frame->offset);
    put_text(massif->out, label);
}

static void put_node(struct massif *massif, const struct stack_node *nodes, uint32_t index,
                     int depth)
{
    uint64_t smallest = nodes[0].weight / SMALLEST_SHARE;
    uint64_t rest = 0;
    unsigned shown = 0;
    unsigned hidden = 0;

    for (uint32_t child = nodes[index].first_child; child; child = nodes[child].next_sibling) {
        shown += nodes[child].weight >= smallest;
        hidden += nodes[child].weight < smallest;
        rest += nodes[child].weight < smallest ? nodes[child].weight : 0;
    }
    fprintf(massif->out, "%*sn%u: %" PRIu64 " ", depth, "", shown + (hidden > 0),
            nodes[index].weight);
    if (index)
        put_label(massif, nodes[index].label);
    else
        fputs("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.", massif->out);
    fputc('\n', massif->out);
    for (uint32_t child = nodes[index].first_child; shown--; child = nodes[child].next_sibling)
        put_node(massif, nodes, child, depth + 1);
    if (hidden)
        fprintf(massif->out, "%*sn0: %" PRIu64 " in %u place%s below massif's threshold (0.10%%)\n",
                depth + 1, "", rest, hidden, hidden == 1 ? "," : "s, all");
}

static void put_snapshot(struct massif *massif, uint64_t time_ns, uint64_t bytes, const char *tree)
{
    uint64_t start_ns = massif->process->facts.start_ns;

    fprintf(massif->out,
            "#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            massif->snapshots++, (time_ns > start_ns ? time_ns - start_ns : 0) / MILLISECOND_NS,
            bytes, tree);
}

/* A node's children are its callers. */
static void put_detailed(struct massif *massif, uint64_t time_ns, enum sort_key key)
{
    const struct profile_process *process = massif->process;
    AUTO_FREE uint64_t *weights = site_weights(
        massif->folding, &(struct ranking_request){massif->profile, process,
                                                   massif->options->storage, key, GROUP_LINE});
    struct stack_tree tree = {0};
    label_path path = {0};

    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_stack *stack = &process->sites.items[i].stack;

        if (!weights[i])
            continue;
        path.count = 0;
        for (size_t depth = folding_blame(massif->folding, stack);
             depth < stack->depth && path.count < MAX_DEPTH; depth++)
            vector_push(&path, stack->frames[depth]);
        if (!path.count)
            vector_push(&path, UINT32_MAX);
        stack_tree_add(&tree, &path, weights[i]);
    }
    stack_tree_finish(&tree);
    put_snapshot(massif, time_ns, tree.nodes.items[0].weight,
                 key == SORT_PEAK ? "peak" : "detailed");
    put_node(massif, tree.nodes.items, 0, 0);
    stack_tree_free(&tree);
    vector_free(&path);
}

static void put_snapshots(struct massif *massif)
{
    const struct profile_process *process = massif->process;
    enum storage storage = massif->options->storage;
    uint64_t peak_ns = storage_is_pool(storage) ? process->facts.start_ns
                                                : process->figures.totals[storage].peak_time_ns;
    uint64_t end_ns = process->facts.end_ns;
    /* The timeline is of all heap and mapped sites, so others have only the detailed moments. */
    bool has_timeline =
        !massif->profile->filter && (storage == STORAGE_MALLOC || storage == STORAGE_MAPPED);
    bool before_peak = storage != STORAGE_TOUCHED; /* first touches have no peak */

    VECTOR_FOR_EACH(point, &process->timeline) {
        if (!has_timeline || point == vector_last(&process->timeline))
            break;
        if (before_peak && point->time_ns >= peak_ns)
            put_detailed(massif, peak_ns, SORT_PEAK);
        before_peak &= point->time_ns < peak_ns;
        put_snapshot(massif, point->time_ns,
                     storage == STORAGE_MALLOC ? timeline_point_heap(point) : point->mapped_bytes,
                     "empty");
    }
    if (before_peak)
        put_detailed(massif, peak_ns, SORT_PEAK);
    put_detailed(massif, end_ns > peak_ns ? end_ns : peak_ns, SORT_LIVE);
}

void massif_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    process_order order = processes_by_size(profile);
    struct massif massif = {out,
                            profile,
                            order.count ? order.items[0] : NULL,
                            options,
                            folding_create(profile, &options->folding),
                            0};

    fprintf(out, "desc: memtrace%s\ncmd:",
            options->storage == STORAGE_TOUCHED ? " --storage touched (estimates)"
            : profile->sample_interval          ? " --sample (estimates)"
                                                : "");
    if (massif.process) {
        VECTOR_FOR_EACH(argument, &massif.process->facts.command) {
            fputc(' ', out);
            put_text(out, *argument);
        }
    }
    fputs(massif.process && massif.process->facts.command.count ? "" : " (unknown)", out);
    fputs("\ntime_unit: ms\n", out);
    if (massif.process)
        put_snapshots(&massif);
    folding_destroy(massif.folding);
    vector_free(&order);
}
