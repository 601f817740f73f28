#include "base/word_map.h"
#include "dump/dump_parts.h"
#include "dump/dump_process.h"
#include "dump/dump_site.h"
#include "dump/stream.h"

enum {
    MAX_REMEMBERED_BYTES = 256 << 20
};

struct sent_site {
    uint64_t update; /* the last one that had this site, or 0 if the client lacks it */
    struct site_figures figures;
    struct scan_figures scan;
    uint64_t state; /* a hash of its residence and its settled growth */
};

struct sent_process {
    uint64_t key; /* from its pid and start */
    uint64_t id;
    uint64_t update;
    uint64_t state;             /* a hash of what has no row in model/fields.h */
    struct process_facts facts; /* only the members that have a row are set */
    struct process_figures figures;
    uint64_t findings;
    uint64_t ticks;
    struct interner site_keys;
    VECTOR(struct sent_site) sites;
};

struct stream_writer {
    struct interner strings;
    struct interner frames;
    struct interner stacks;
    WORD_MAP(struct sent_process) processes;
    uint64_t last_process_id;
    uint64_t update;

    /* For one update. Definitions go straight out, and so come before it. */
    const struct profile *profile;
    struct json_writer *definitions;
    struct json_writer *json;
    struct json_references references;
    uint32_t *frame_ids; /* for each of the profile's frames, its id plus one, or 0 */
    VECTOR(uint32_t) stack;
};

static struct json_writer *begin_definition(struct stream_writer *writer, const char *event,
                                            uint32_t id)
{
    fprintf(writer->definitions->out, "event: %s\ndata: ", event);
    json_open(writer->definitions, NULL, '{');
    json_put_number(writer->definitions, "id", id);
    return writer->definitions;
}

static void end_event(struct json_writer *json)
{
    json_close(json, '}');
    json_finish(json);
    fputc('\n', json->out);
}

/* Returns whether the key is new. */
static bool identify(struct interner *known, const void *key, size_t size, uint32_t *id)
{
    size_t count = interner_count(known);

    *id = interner_add(known, key, size);
    return *id == count;
}

static uint32_t refer_to_text(void *context, const char *text)
{
    struct stream_writer *writer = context;
    uint32_t id;

    if (identify(&writer->strings, text, strlen(text), &id)) {
        json_put_string(begin_definition(writer, "string", id), "text", text);
        end_event(writer->definitions);
    }
    return id;
}

static uint64_t key_of_text(struct stream_writer *writer, const char *text)
{
    return text ? (uint64_t)refer_to_text(writer, text) + 1 : 0;
}

static uint32_t refer_to_frame(struct stream_writer *writer, const struct profile_frame *frame)
{
    const uint64_t key[] = {key_of_text(writer, frame->function),
                            key_of_text(writer, frame->symbol),
                            key_of_text(writer, frame->file),
                            key_of_text(writer, frame->module),
                            key_of_text(writer, frame->build_id),
                            (uint64_t)frame->line << 9 | frame->kind << 1 | frame->inlined,
                            frame->offset};
    uint32_t id;

    if (identify(&writer->frames, key, sizeof(key), &id)) {
        struct json_writer *json = begin_definition(writer, "frame", id);

        json->references = &writer->references;
        dump_put_frame_members(json, frame);
        json->references = NULL;
        end_event(json);
    }
    return id;
}

static uint32_t refer_to_stack(void *context, const uint32_t *indexes, size_t count)
{
    struct stream_writer *writer = context;
    uint32_t id;

    writer->stack.count = 0;
    vector_reserve(&writer->stack, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *frame = &writer->frame_ids[indexes[i]];

        *frame = *frame ?: refer_to_frame(writer, &writer->profile->frames.items[indexes[i]]) + 1;
        vector_push(&writer->stack, *frame - 1);
    }
    if (identify(&writer->stacks, writer->stack.items, count * sizeof(uint32_t), &id)) {
        json_put_indexes(begin_definition(writer, "stack", id), "frames", writer->stack.items,
                         count);
        end_event(writer->definitions);
    }
    return id;
}

static uint64_t mix(uint64_t state, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        state = word_hash(state ^ values[i]) + i;
    return state;
}

#define MIX(state, ...)                                                                            \
    mix((state), (const uint64_t[]){__VA_ARGS__}, ARRAY_LENGTH(((const uint64_t[]){__VA_ARGS__})))

static uint32_t identify_site(struct stream_writer *writer, struct sent_process *sent,
                              const struct profile_site *site)
{
    uint64_t key[2 + LABEL_COUNT] = {refer_to_stack(writer, site->stack.frames, site->stack.depth),
                                     site->storage * 2 + site->stack.complete};
    uint32_t id;

    for (size_t i = 0; i < LABEL_COUNT; i++)
        key[2 + i] = key_of_text(writer, site->labels.of[i]);

    /*
     * Two sites can have the same key, as in two files of one name. The second gets the next key.
     */
    for (;; key[1] += UINT32_MAX) {
        if (identify(&sent->site_keys, key, sizeof(key), &id))
            vector_push(&sent->sites, (struct sent_site){0});
        if (id < sent->sites.count && sent->sites.items[id].update != writer->update)
            return id;
    }
}

static uint64_t since(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

static void put_site(struct json_writer *json, const struct profile_process *process,
                     const struct profile_site *site, const struct site_figures *before,
                     uint64_t ticks)
{
    const struct site_figures *now = &site->figures;
    struct profile_site alone = *site;

    alone.holder = NULL;
    json_put_number(json, "new_allocations",
                    since(now->tally.allocations, before->tally.allocations));
    json_put_number(json, "new_frees", since(now->tally.frees, before->tally.frees));
    if (ticks) {
        json_put_ratio(json, "allocations_per_frame",
                       since(now->in_ticks.allocations, before->in_ticks.allocations), ticks);
        json_put_ratio(json, "frees_per_frame", since(now->in_ticks.frees, before->in_ticks.frees),
                       ticks);
    }
    dump_put_site_members(json, process, &alone);
}

struct changed_site {
    const struct profile_site *site;
    uint32_t id;
};

struct changes {
    VECTOR(struct changed_site) sites;
    VECTOR(uint32_t) gone;
};

static struct changes find_changes(struct stream_writer *writer, struct sent_process *sent,
                                   const struct profile_process *process)
{
    struct changes changes = {0};

    VECTOR_FOR_EACH(site, &process->sites) {
        uint32_t id = identify_site(writer, sent, site);
        struct sent_site *before = &sent->sites.items[id];
        uint64_t state =
            MIX(site->residence.is_known, site->residence.untouched_bytes,
                site->residence.pinned_bytes, site->residence.lost_mappings, site->settled.cause,
                site->settled.gained_bytes, site->settled.bytes_per_second);

        if (!before->update || state != before->state ||
            memcmp(&before->scan, &site->scan, sizeof(site->scan)) != 0 ||
            site_figures_differ(&before->figures, &site->figures))
            vector_push(&changes.sites, (struct changed_site){site, id});
        before->update = writer->update;
        before->scan = site->scan;
        before->state = state;
    }
    VECTOR_FOR_EACH(site, &sent->sites) {
        if (site->update && site->update != writer->update) {
            vector_push(&changes.gone, (uint32_t)(site - sent->sites.items));
            *site = (struct sent_site){0};
        }
    }
    return changes;
}

static void put_changes(struct json_writer *json, struct sent_process *sent,
                        const struct profile_process *process, const struct changes *changes)
{
    uint64_t ticks = since(ticks_measured(&process->figures.ticks), sent->ticks);

    json_open(json, "sites", '[');
    VECTOR_FOR_EACH(changed, &changes->sites) {
        struct site_figures *before = &sent->sites.items[changed->id].figures;

        json_open(json, NULL, '{');
        json_put_number(json, "id", changed->id);
        put_site(json, process, changed->site, before, ticks);
        json_close(json, '}');
        *before = changed->site->figures;
    }
    json_close(json, ']');
    json_open(json, "gone_sites", '[');
    VECTOR_FOR_EACH(id, &changes->gone)
        json_put_number(json, NULL, *id);
    json_close(json, ']');
    sent->ticks += ticks;
}

static void put_process(struct stream_writer *writer, const struct profile_process *process)
{
    const struct process_facts *facts = &process->facts;
    struct sent_process *sent =
        word_map_obtain(&writer->processes, MIX(0, facts->pid, facts->start_ns) | 1);
    struct changes changes = find_changes(writer, sent, process);
    struct json_writer *json = writer->json;
    const struct resident *end = &process->resident.end;
    uint64_t findings = 1;

    VECTOR_FOR_EACH(finding, &process->findings)
        findings += finding->figures.count;

    uint64_t state =
        MIX(findings, facts->ending, facts->was_let_go, facts->notes.count, facts->allocators.count,
            process->scopes.count, end->total, end->heap_free, end->stacks, end->open_file_bytes);
    bool has_changed = state != sent->state || fields_differ(&fact_fields, &sent->facts, facts) ||
                       process_figures_differ(&sent->figures, &process->figures);

    sent->id = sent->id ?: ++writer->last_process_id;
    sent->update = writer->update;
    if (has_changed || changes.sites.count || changes.gone.count) {
        json_open(json, NULL, '{');
        json_put_number(json, "id", sent->id);
        json_put_number(json, "history_length", process->figures.clock.count);
        dump_put_process_figures(json, process);
        json_put_bool(json, "has_findings", findings != sent->findings);
        if (findings != sent->findings)
            dump_put_findings(json, process);
        put_changes(json, sent, process, &changes);
        json_close(json, '}');
    }
    sent->state = state;
    fields_copy(&fact_fields, &sent->facts, facts);
    sent->figures = process->figures;
    sent->findings = findings;
    vector_free(&changes.sites);
    vector_free(&changes.gone);
}

static void free_process(struct sent_process *sent)
{
    interner_free(&sent->site_keys);
    vector_free(&sent->sites);
}

/* Returns how many bytes the writer remembers for the processes that remain. */
static size_t put_gone_processes(struct stream_writer *writer)
{
    VECTOR(uint64_t) gone = {0};
    size_t bytes = 0;

    json_open(writer->json, "gone_processes", '[');
    WORD_MAP_FOR_EACH(sent, &writer->processes) {
        if (sent->update == writer->update) {
            bytes += sent->site_keys.arena.reserved + sent->sites.count * sizeof(struct sent_site);
            continue;
        }
        json_put_number(writer->json, NULL, sent->id);
        vector_push(&gone, sent->key);
        free_process(sent);
    }
    json_close(writer->json, ']');
    VECTOR_FOR_EACH(key, &gone)
        word_map_remove(&writer->processes, word_map_find(&writer->processes, *key));
    vector_free(&gone);
    return bytes;
}

bool stream_write_update(struct stream_writer *writer, FILE *out, const struct profile *profile)
{
    struct text_buffer body;
    AUTO_FREE struct json_writer *definitions = json_writer_create(out);
    AUTO_FREE struct json_writer *json = json_writer_create(text_buffer_open(&body));
    AUTO_FREE uint32_t *frame_ids = memory_zeroed(profile->frames.count, sizeof(uint32_t));

    writer->definitions = definitions;
    writer->json = json;
    writer->frame_ids = frame_ids;
    if (!writer->update++)
        fprintf(out,
                "event: hello\ndata: {\"format\":\"" STREAM_FORMAT
                "\",\"version\":%d}\nretry: 500\n\n",
                STREAM_VERSION);
    writer->profile = profile;
    json->references = &writer->references;
    json_open(json, NULL, '{');
    dump_put_heading(json, profile);
    json_open(json, "processes", '[');
    VECTOR_FOR_EACH(process, &profile->processes)
        put_process(writer, process);
    json_close(json, ']');

    size_t bytes = put_gone_processes(writer);

    end_event(json);

    AUTO_FREE char *text = text_buffer_close(&body);

    fprintf(out, "event: update\ndata: %s", text);
    return bytes + writer->strings.arena.reserved + writer->frames.arena.reserved +
               writer->stacks.arena.reserved <
           MAX_REMEMBERED_BYTES;
}

void stream_write_end(FILE *out)
{
    fputs("event: end\ndata: {}\n\n", out);
}

struct stream_writer *stream_writer_create(void)
{
    struct stream_writer *writer = memory_zeroed(1, sizeof(*writer));

    writer->references = (struct json_references){refer_to_text, refer_to_stack, writer};
    return writer;
}

void stream_writer_destroy(struct stream_writer *writer)
{
    if (!writer)
        return;
    WORD_MAP_FOR_EACH(sent, &writer->processes)
        free_process(sent);
    word_map_free(&writer->processes);
    interner_free(&writer->strings);
    interner_free(&writer->frames);
    interner_free(&writer->stacks);
    vector_free(&writer->stack);
    free(writer);
}
