#include "report/heap_snapshot.h"

#include <inttypes.h>

#include "analysis/block_nesting.h"
#include "base/json_writer.h"

/*
 * The nodes are the root, a group for each kind of root, three more, the heap's blocks and the
 * pools'.
 */
enum {
    LOST_GROUP = ROOT_KIND_COUNT,
    UNJUDGED_GROUP,
    POOL_GROUP, /* of those that lie in no other block */
    GROUP_COUNT,
    FIRST_BLOCK_NODE = 1 + GROUP_COUNT,
    NODE_FIELDS = 7,
    NODE_OBJECT = 3,    /* indexes into the type lists of the header */
    NODE_SYNTHETIC = 9, /* for the root alone: DevTools hides what only such nodes hold */
    EDGE_ELEMENT = 1,
};

/* Readers parse this text by position, so the order of the keys matters. */
static const char header[] =
    "{\"snapshot\":{\"meta\":{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_"
    "count\","
    "\"trace_node_id\",\"detachedness\"],\"node_types\":[[\"hidden\",\"array\",\"string\","
    "\"object\","
    "\"code\",\"closure\",\"regexp\",\"number\",\"native\",\"synthetic\"],\"string\",\"number\","
    "\"number\",\"number\",\"number\",\"number\"],\"edge_fields\":[\"type\",\"name_or_index\","
    "\"to_node\"],\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\","
    "\"shortcut\",\"weak\"],\"string_or_number\",\"node\"],\"trace_function_info_fields\":[],"
    "\"trace_node_fields\":[],\"sample_fields\":[],\"location_fields\":[\"object_index\","
    "\"script_id\",\"line\",\"column\"]},";

struct writing {
    const struct profile *profile;
    const struct profile_process *process;
    const struct heap_graph *graph;
    struct folding *folding;
    struct json_writer *json;
    struct interner strings;
    uint32_t *site_names; /* plus one, and 0 until needed */
    struct block_nesting nesting;
    uint64_t group_sizes[GROUP_COUNT];
    uint64_t extra_nodes; /* sizes are 32 bits, so a larger block continues in further nodes */
};

static uint32_t string_index(struct writing *writing, const char *text)
{
    return interner_add(&writing->strings, text, strlen(text) + 1);
}

static uint32_t name_with_storage(struct writing *writing, const char *name, enum storage storage)
{
    AUTO_FREE char *text = string_format("%s [%s]", name, storage_names[storage]);

    return string_index(writing, text);
}

static uint32_t block_name(struct writing *writing, size_t block)
{
    const struct profile_graph *graph = &writing->process->graph;
    size_t heap_count = writing->graph->blocks.count;
    uint32_t index =
        graph->site_indexes[block < heap_count
                                ? writing->graph->blocks.items[block].site
                                : writing->graph->pool_blocks.items[block - heap_count].site];
    const struct profile_site *site = &writing->process->sites.items[index];
    const char *tagged_type = site->type_blocks ? NULL : site->labels.of[LABEL_TYPE];
    uint32_t type = block < heap_count && !tagged_type ? writing->graph->types[block] : 0;

    if (type && graph->type_names[type - 1])
        return name_with_storage(writing, graph->type_names[type - 1], site->storage);
    if (!writing->site_names[index]) {
        AUTO_FREE char *place = folding_describe_site(writing->folding, &site->stack);

        writing->site_names[index] = name_with_storage(writing, tagged_type ?: site->labels.of[LABEL_ORIGIN] ?: place, site->storage) + 1;
    }
    return writing->site_names[index] - 1;
}

static uint64_t extra_parts(uint64_t size)
{
    return size ? (size - 1) / INT32_MAX : 0;
}

static void put_node(struct writing *writing, uint64_t node, uint32_t name, uint64_t size,
                     uint64_t edges)
{
    const uint64_t fields[NODE_FIELDS] = {node == 0 ? NODE_SYNTHETIC : NODE_OBJECT, name,
                                          2 * node + 1, size, edges};

    json_break_line(writing->json);
    for (size_t i = 0; i < NODE_FIELDS; i++)
        json_put_number(writing->json, NULL, fields[i]);
}

static uint64_t pointer_count(const struct heap_graph *graph, size_t block)
{
    return block < graph->blocks.count ? graph->first_edges[block + 1] - graph->first_edges[block]
                                       : 0;
}

static void put_nodes(struct writing *writing)
{
    static const char *const other_groups[] = {"(lost)", "(unjudged)", "(pools)"};
    const struct block_nesting *nesting = &writing->nesting;
    uint64_t node = 0;

    put_node(writing, node++, string_index(writing, ""), 0, GROUP_COUNT);
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        AUTO_FREE char *name = group >= LOST_GROUP
                                   ? string_copy(other_groups[group - LOST_GROUP])
                                   : string_format("(%s roots)", root_kind_names[group]);

        put_node(writing, node++, string_index(writing, name), 0, writing->group_sizes[group]);
    }
    for (size_t i = 0; i < nesting->count; i++) {
        uint64_t size = block_nesting_own_size(nesting, i);

        put_node(writing, node++, block_name(writing, i), size - extra_parts(size) * INT32_MAX,
                 pointer_count(writing->graph, i) + block_nesting_inside(nesting, i).count +
                     extra_parts(size));
    }
    for (size_t i = 0; i < nesting->count; i++) {
        for (uint64_t part = 0; part < extra_parts(block_nesting_own_size(nesting, i)); part++)
            put_node(writing, node++, block_name(writing, i), INT32_MAX, 0);
    }
}

static void put_edge(struct writing *writing, uint64_t *position, uint64_t node)
{
    json_break_line(writing->json);
    json_put_number(writing->json, NULL, EDGE_ELEMENT);
    json_put_number(writing->json, NULL, (*position)++);
    json_put_number(writing->json, NULL, node * NODE_FIELDS);
}

static void put_edges_inside(struct writing *writing, uint64_t *position, size_t block)
{
    struct inner_blocks inner = block_nesting_inside(&writing->nesting, block);

    for (size_t i = 0; i < inner.count; i++)
        put_edge(writing, position, FIRST_BLOCK_NODE + inner.items[i].block);
}

static void put_edges_by_verdict(struct writing *writing, enum reachability verdict)
{
    uint64_t position = 0;

    for (size_t i = 0; i < writing->graph->blocks.count; i++) {
        if (writing->graph->marks[i].verdict == verdict)
            put_edge(writing, &position, FIRST_BLOCK_NODE + i);
    }
}

static void put_edges(struct writing *writing)
{
    const struct heap_graph *graph = writing->graph;
    uint64_t next_part = FIRST_BLOCK_NODE + writing->nesting.count;
    uint64_t position = 0;

    for (size_t group = 0; group < GROUP_COUNT; group++)
        put_edge(writing, &position, 1 + group);
    for (size_t group = 0; group < LOST_GROUP; group++) {
        position = 0;
        VECTOR_FOR_EACH(root, &graph->roots) {
            if (root->kind == group)
                put_edge(writing, &position, FIRST_BLOCK_NODE + root->edge.target);
        }
    }
    put_edges_by_verdict(writing, REACH_LOST);
    put_edges_by_verdict(writing, REACH_UNJUDGED);
    position = 0;
    put_edges_inside(writing, &position, NESTING_NONE);
    for (size_t i = 0; i < writing->nesting.count; i++) {
        position = 0;
        for (uint64_t e = 0; e < pointer_count(graph, i); e++)
            put_edge(writing, &position,
                     FIRST_BLOCK_NODE + graph->edges.items[graph->first_edges[i] + e].target);
        put_edges_inside(writing, &position, i);
        for (uint64_t part = 0; part < extra_parts(block_nesting_own_size(&writing->nesting, i));
             part++)
            put_edge(writing, &position, next_part++);
    }
}

static void put_array(struct writing *writing, const char *key, void (*put_items)(struct writing *))
{
    json_open(writing->json, key, '[');
    if (put_items)
        put_items(writing);
    json_close(writing->json, ']');
}

static void put_strings(struct writing *writing)
{
    VECTOR_FOR_EACH(text, &writing->strings.entries) {
        json_break_line(writing->json);
        json_put_string(writing->json, NULL, (const char *)(*text)->bytes);
    }
}

void heap_snapshot_write(FILE *out, const struct profile *profile,
                         const struct profile_process *process,
                         const struct folding_options *options)
{
    const struct heap_graph *graph = process->graph.blocks;
    AUTO_FREE struct json_writer *json = json_writer_create(out);
    AUTO_FREE uint32_t *site_names = memory_zeroed(process->sites.count, sizeof(*site_names));
    struct writing writing = {profile,
                              process,
                              graph,
                              folding_create(profile, options),
                              json,
                              .site_names = site_names,
                              .nesting = block_nesting_create(&graph->blocks, &graph->pool_blocks)};

    VECTOR_FOR_EACH(root, &graph->roots)
        writing.group_sizes[root->kind]++;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        writing.group_sizes[LOST_GROUP] += graph->marks[i].verdict == REACH_LOST;
        writing.group_sizes[UNJUDGED_GROUP] += graph->marks[i].verdict == REACH_UNJUDGED;
    }
    writing.group_sizes[POOL_GROUP] = block_nesting_inside(&writing.nesting, NESTING_NONE).count;
    for (size_t i = 0; i < writing.nesting.count; i++)
        writing.extra_nodes += extra_parts(block_nesting_own_size(&writing.nesting, i));
    fprintf(out,
            "%s\"node_count\":%" PRIu64 ",\"edge_count\":%" PRIu64
            ",\"trace_function_count\":0},\n",
            header, FIRST_BLOCK_NODE + writing.nesting.count + writing.extra_nodes,
            GROUP_COUNT + graph->roots.count + writing.group_sizes[LOST_GROUP] +
                graph->edges.count + graph->pool_blocks.count + writing.extra_nodes);

    put_array(&writing, "nodes", put_nodes);
    put_array(&writing, "edges", put_edges);
    put_array(&writing, "trace_function_infos", NULL);
    put_array(&writing, "trace_tree", NULL);
    put_array(&writing, "samples", NULL);
    put_array(&writing, "locations", NULL);
    put_array(&writing, "strings", put_strings);
    json_close(json, '}');
    json_finish(json);
    block_nesting_free(&writing.nesting);
    interner_free(&writing.strings);
    folding_destroy(writing.folding);
}

const struct profile_process *heap_snapshot_subject(const struct profile *profile)
{
    const struct profile_process *largest = NULL;

    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->graph.blocks &&
            (!largest || process->figures.totals[STORAGE_MALLOC].tally.live_bytes >
                             largest->figures.totals[STORAGE_MALLOC].tally.live_bytes))
            largest = process;
    }
    return largest;
}
