#include "trace/scan_notes.h"

#include <inttypes.h>

#include "base/text.h"
#include "object/demangle.h"

struct copying {
    struct profile *profile;
    const struct scan_result *result;
    wanted_names *wanted;
    const uint32_t *site_indexes;
};

static void want_name(struct copying *copying, struct wanted_name wanted)
{
    const struct module *module = scan_result_module_at(copying->result, wanted.address);

    if (!module)
        return;
    wanted.object = module->object;
    wanted.address -= module->bias;
    vector_push(copying->wanted, wanted);
}

static void want_type(struct copying *copying, const char **name, uint32_t index)
{
    const struct scan_type *type = &copying->result->scan->types.items[index];

    want_name(copying,
              (struct wanted_name){name, NULL, type->vtable, true,
                                   interner_string(&copying->profile->strings, type->mangled)});
}

struct profile_holder *scan_notes_copy_root(struct profile *profile,
                                            const struct scan_result *result,
                                            const struct root_edge *root, wanted_names *wanted)
{
    struct profile_holder *holder = arena_allocate(&profile->arena, sizeof(*holder));

    *holder = (struct profile_holder){.root = root->kind, .tid = root->tid};
    if (holder->root == ROOT_GLOBAL)
        want_name(&(struct copying){profile, result, wanted, NULL},
                  (struct wanted_name){.name = &holder->name, .address = root->address});
    return holder;
}

static const struct profile_holder *copy_path(struct copying *copying,
                                              const struct holder_path *path)
{
    struct profile_holder *holder =
        scan_notes_copy_root(copying->profile, copying->result, &path->root, copying->wanted);
    uint32_t *sites = arena_allocate(&copying->profile->arena, path->site_count * sizeof(*sites));

    for (size_t i = 0; i < path->site_count; i++)
        sites[i] = copying->site_indexes[path->sites[i]];
    holder->sites = sites;
    holder->site_count = path->site_count;
    holder->shortened = path->shortened;
    return holder;
}

const uint32_t *scan_notes_index_sites(struct profile *profile,
                                       const struct ledger_summary *summary)
{
    size_t count = summary->sites.count ? vector_last(&summary->sites)->id + 1 : 0;
    uint32_t *indexes = arena_allocate(&profile->arena, count * sizeof(*indexes));

    for (uint32_t i = 0; i < summary->sites.count; i++)
        indexes[summary->sites.items[i].id] = i;
    return indexes;
}

static void copy_graph(struct copying *copying, struct profile_process *process)
{
    const struct scan *scan = copying->result->scan;
    const char **names =
        arena_allocate(&copying->profile->arena, scan->types.count * sizeof(*names));

    process->graph =
        (struct profile_graph){heap_graph_share(scan->graph), copying->site_indexes, names};
    for (uint32_t i = 0; i < scan->types.count; i++) {
        names[i] = NULL;
        want_type(copying, &names[i], i);
    }
}

void scan_notes_copy(struct profile *profile, struct profile_process *process,
                     const struct scan_result *result, const uint32_t *site_indexes,
                     wanted_names *wanted)
{
    const struct scan *scan = result->scan;

    if (scan->reached_limit) {
        process_note_scan(&process->facts, "reached the limit of pointers");
        return;
    }

    struct copying copying = {profile, result, wanted, site_indexes};
    process->scanned = true;
    process->figures.pause_ns = result->pause_ns;
    WORD_MAP_FOR_EACH(scanned, &scan->sites) {
        const struct site_scan *found = &scanned->scan;

        if (scan_site_is_older(scan, found->site))
            continue;

        struct profile_site *site = &process->sites.items[copying.site_indexes[found->site]];

        site->scan = found->figures;
        site->suppressed =
            site->scan.amounts[REACH_SUPPRESSED].blocks &&
            site->scan.amounts[REACH_SUPPRESSED].blocks == site->figures.tally.live_blocks;
        site->residence.lost_mappings = found->lost_mappings.blocks;
        site->residence.lost_mapped_bytes = found->lost_mappings.bytes;
        if (found->type && !site->labels.of[LABEL_TYPE]) {
            site->type_blocks = found->type_blocks;
            want_type(&copying, &site->labels.of[LABEL_TYPE], found->type - 1);
        }
        if (found->path && found->path->found)
            site->holder = copy_path(&copying, found->path);
    }
    WORD_MAP_FOR_EACH(holding, &scan->holdings) {
        struct profile_holding copy = {copying.site_indexes[holding->holder],
                                       copying.site_indexes[holding->held], holding->amount};

        vector_push(&process->holdings, copy);
        amount_add(&process->sites.items[copy.holder].holds, copy.amount);
    }
    if (scan->graph)
        copy_graph(&copying, process);
}

/* The last scan of a process, if it has given verdicts. */
static const struct scan *trusted_scan(const struct traced_process *process)
{
    const struct scan *scan = process ? process->result.scan : NULL;

    return scan && process->result.occasion == SCAN_AT_END && !scan->reached_limit &&
                   !scan->has_stale_blocks
               ? scan
               : NULL;
}

static struct amount unreached_at(const struct scan *scan, uint64_t key)
{
    const struct scanned_site *site = word_map_find(&scan->sites, key);
    struct amount sum = {0};

    for (enum reachability verdict = 0; site && verdict < REACH_COUNT; verdict++) {
        if (verdict != REACH_REACHABLE)
            amount_add(&sum, site->scan.figures.amounts[verdict]);
    }
    return sum;
}

void scan_notes_blame_child(struct profile_process *process, const struct traced_process *child,
                            const uint32_t *site_indexes)
{
    const struct scan *own = trusted_scan(child);
    const struct scan *parents = trusted_scan(child->parent);

    if (!own || !parents || !child->facts->is_whole_fork)
        return;
    WORD_MAP_FOR_EACH(scanned, &own->sites) {
        struct amount *amounts =
            process->sites.items[site_indexes[scanned->scan.site]].scan.amounts;
        struct amount excused = unreached_at(parents, scanned->key);
        struct amount inherited = scanned->scan.inherited;

        if (inherited.blocks <= excused.blocks || inherited.bytes < excused.bytes)
            continue;

        struct amount lost = {inherited.blocks - excused.blocks, inherited.bytes - excused.bytes};
        amount_add(&amounts[REACH_LOST], lost);
        amounts[REACH_UNJUDGED].blocks -= lost.blocks;
        amounts[REACH_UNJUDGED].bytes -= lost.bytes;
    }
}

static char *find_name(const struct wanted_name *wanted, struct symbolizer *symbolizer)
{
    static const char vtable[] = "vtable for ";
    AUTO_FREE char *mangled =
        wanted->mangled_type ? string_format("_ZTV%s", wanted->mangled_type) : NULL;
    AUTO_FREE char *symbol =
        mangled ? demangle_symbol(mangled)
                : string_copy(symbolizer_symbol(symbolizer, wanted->object, wanted->address));

    if (wanted->is_type)
        return symbol && text_starts_with(symbol, vtable) ? string_copy(symbol + strlen(vtable))
                                                          : NULL;
    return symbol ? string_copy(symbol)
                  : string_format("%s+0x%" PRIx64, path_basename(wanted->object->path),
                                  wanted->address);
}

void scan_notes_name(struct profile *profile, const wanted_names *wanted,
                     struct symbolizer *symbolizer)
{
    VECTOR_FOR_EACH(each, wanted) {
        AUTO_FREE char *name = find_name(each, symbolizer);

        *each->name = interner_string(&profile->strings, name);
    }
}
