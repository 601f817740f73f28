#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/word_map.h"
#include "dump/dump_document.h"
#include "dump/dump_rows.h"
#include "dump/stream.h"

#define MAX_KEPT_BYTES (UINT64_C(2) << 30)

enum {
    MAX_DOUBLINGS = 64
};

struct known_site {
    uint64_t key; /* its id plus one */
    struct profile_site site;
    struct growth_history history;
};

struct known_process {
    struct profile_process process; /* without sites */
    WORD_MAP(struct known_site) sites;
};

struct stream_reader {
    /* These outlast connections, and hold each string, stack and frame once. */
    struct name_store *store;
    VECTOR(struct profile_frame) frames;
    struct interner frame_keys;

    /* These belong to one connection. */
    struct references references;
    VECTOR(uint32_t) frame_indexes;
    VECTOR(struct known_process) processes;
    struct profile *heading;
    char event[16];
    bool has_hello;
};

static void free_process(struct known_process *known)
{
    profile_process_free(&known->process);
    word_map_free(&known->sites);
}

static struct known_process *find_process(const struct stream_reader *reader, uint64_t id)
{
    VECTOR_FOR_EACH(known, &reader->processes) {
        if (known->process.number == id)
            return known;
    }
    return NULL;
}

static void define_frame(struct stream_reader *reader, struct members *members,
                         const struct json_value *data)
{
    struct profile_frame frame = dump_read_frame(members, data);
    const uint64_t key[] = {(uintptr_t)frame.function,
                            (uintptr_t)frame.file,
                            (uintptr_t)frame.module,
                            (uintptr_t)frame.build_id,
                            (uint64_t)frame.line << 9 | frame.kind << 1 | frame.inlined,
                            frame.offset};
    uint32_t index = interner_add(&reader->frame_keys, key, sizeof(key));

    if (index == reader->frames.count)
        vector_push(&reader->frames, frame);
    vector_push(&reader->frame_indexes, index);
}

static void define_stack(struct stream_reader *reader, struct members *members,
                         const struct json_value *data)
{
    const struct json_value *ids = member_of_type(members, data, "frames", JSON_ARRAY);
    VECTOR(uint32_t) frames = {0};

    vector_reserve(&frames, 1);
    JSON_FOR_EACH(id, ids) {
        if (id->type == JSON_COUNT && id->count < reader->frame_indexes.count)
            vector_push(&frames, reader->frame_indexes.items[id->count]);
        else
            members_reject(members, "frames", "names one that has not been sent");
    }

    uint32_t index = interner_add(&reader->store->interned_stacks, frames.items,
                                  frames.count * sizeof(uint32_t));

    vector_push(&reader->references.lists, interner_entry(&reader->store->interned_stacks, index));
    vector_free(&frames);
}

/* A site that an update leaves out has held the same bytes since the last, and has grown older. */
static void age_sites(struct known_process *known, const struct growth_clock *now,
                      uint64_t passed_ns)
{
    const struct growth_clock *before = &known->process.figures.clock;

    WORD_MAP_FOR_EACH(each, &known->sites) {
        uint64_t *samples = each->history.live_bytes;
        uint32_t count = before->count;

        for (int step = 0; step < MAX_DOUBLINGS && before->interval_ns < now->interval_ns >> step;
             step++) {
            growth_halve(samples);
            count = (count + 1) / 2;
        }
        while (count < now->count)
            samples[count++] = each->site.figures.tally.live_bytes;
        each->site.age_ns += each->site.age_ns ? passed_ns : 0;
    }
}

static void take_sites(struct known_process *known, const struct profile_process *sent,
                       const struct json_value *gone)
{
    VECTOR_FOR_EACH(site, &sent->sites) {
        struct known_site *each = word_map_obtain(&known->sites, (uint64_t)site->number + 1);

        each->site = *site;
        each->history = site->history ? *site->history : (struct growth_history){0};
        each->site.number = 0;
        each->site.holder = NULL;
    }
    JSON_FOR_EACH(id, gone) {
        void *each = id->type == JSON_COUNT ? word_map_find(&known->sites, id->count + 1) : NULL;

        if (each)
            word_map_remove(&known->sites, each);
    }
}

static void take_process(struct stream_reader *reader, struct dump_rows *rows,
                         const struct json_value *row)
{
    struct members *members = &rows->members;
    struct profile_process sent = rows->profile->processes.items[--rows->profile->processes.count];
    uint32_t id = (uint32_t)member_bounded(members, row, "id", UINT32_MAX);

    if (!find_process(reader, id))
        vector_push(&reader->processes, (struct known_process){.process.number = id});

    struct known_process *known = find_process(reader, id);

    sent.number = id;
    sent.figures.clock.count =
        (uint32_t)member_bounded(members, row, "history_length", GROWTH_SAMPLES);
    if (sent.figures.clock.count)
        sent.figures.clock.elapsed_ns =
            MAX(sent.figures.clock.elapsed_ns,
                (sent.figures.clock.count - 1) * sent.figures.clock.interval_ns);
    age_sites(known, &sent.figures.clock,
              sent.facts.end_ns - MIN(known->process.facts.end_ns, sent.facts.end_ns));
    take_sites(known, &sent, member_of_type(members, row, "gone_sites", JSON_ARRAY));
    if (!member_bool(members, row, "has_findings"))
        vector_append(&sent.findings, known->process.findings.items, known->process.findings.count);
    vector_free(&sent.sites);
    vector_free(&sent.holdings);
    vector_free(&sent.older.classes);
    sent.older.is_known = false;
    memset(&sent.figures.totals[STORAGE_POOLED], 0,
           (STORAGE_COUNT - STORAGE_POOLED) * sizeof(sent.figures.totals[0]));
    profile_process_free(&known->process);
    known->process = sent;
}

struct event_rows {
    struct dump_rows rows;
    struct stream_reader *reader;
};

static bool take_row(void *context, const struct json_value *object, const char *const *path,
                     size_t depth)
{
    struct event_rows *event = context;
    bool is_taken = dump_rows_take(&event->rows, object, path, depth);

    if (event->rows.profile->processes.count && !event->rows.members.failed)
        take_process(event->reader, &event->rows, object);
    return is_taken;
}

static void finish_update(struct stream_reader *reader, struct dump_rows *rows,
                          const struct json_value *data)
{
    const struct json_value *gone =
        member_of_type(&rows->members, data, "gone_processes", JSON_ARRAY);

    JSON_FOR_EACH(id, gone) {
        struct known_process *known =
            id->type == JSON_COUNT ? find_process(reader, id->count) : NULL;

        if (known) {
            free_process(known);
            vector_remove(&reader->processes, known);
        }
    }
    dump_rows_read_heading(rows, data);
    profile_destroy(reader->heading);
    reader->heading = rows->profile;
    rows->profile = NULL;
}

static enum stream_news greet(struct stream_reader *reader, const struct json_value *data,
                              struct error *error)
{
    struct members members = {0};
    uint64_t version = member_count(&members, data, "version");

    if (strcmp(reader->event, "hello") != 0 ||
        strcmp(member_text(&members, data, "format") ?: "", STREAM_FORMAT) != 0)
        error_set(error,
                  "it is not a memtrace stream; give the address of a memtrace that listens");
    else if (version > STREAM_VERSION)
        error_set(error,
                  "its stream is of version %" PRIu64
                  ", and this memtrace reads up to version %d; use a newer memtrace",
                  version, STREAM_VERSION);
    else
        reader->has_hello = true;
    return reader->has_hello ? STREAM_NOTHING : STREAM_BROKEN;
}

/* Events of other names are for later versions. */
static enum stream_news apply(struct stream_reader *reader, struct dump_rows *rows,
                              const struct json_value *data, struct error *error)
{
    struct members *members = &rows->members;
    bool is_update = strcmp(reader->event, "update") == 0;

    if (!reader->has_hello)
        return greet(reader, data, error);
    if (is_update)
        finish_update(reader, rows, data);
    else if (strcmp(reader->event, "string") == 0)
        vector_push(&reader->references.texts, member_text(members, data, "text") ?: "");
    else if (strcmp(reader->event, "frame") == 0)
        define_frame(reader, members, data);
    else if (strcmp(reader->event, "stack") == 0)
        define_stack(reader, members, data);
    else if (strcmp(reader->event, "end") == 0)
        return STREAM_ENDED;

    if (members->failed)
        error_set(error, "its stream is damaged: %s; connect again", members->error.message);
    else if (reader->store->strings.arena.reserved + reader->store->interned_stacks.arena.reserved +
                 reader->frame_keys.arena.reserved >
             MAX_KEPT_BYTES)
        error_set(error, "its names and stacks have reached the limit of 2 GiB; connect again");
    else
        return is_update ? STREAM_UPDATED : STREAM_NOTHING;
    return STREAM_BROKEN;
}

enum stream_news stream_read_line(struct stream_reader *reader, const char *line,
                                  struct error *error)
{
    static const char event_field[] = "event: ";
    static const char data_field[] = "data: ";

    if (text_starts_with(line, event_field))
        snprintf(reader->event, sizeof(reader->event), "%s", line + strlen(event_field));
    if (!text_starts_with(line, data_field))
        return STREAM_NOTHING;

    struct event_rows event = {
        {.members.references = &reader->references, .profile = profile_create()}, reader};
    struct json_reader *json = json_reader_create(&reader->store->strings, take_row, &event);
    enum stream_news news = STREAM_BROKEN;

    line += strlen(data_field);
    if (json_reader_feed(json, line, strlen(line), error) && json_reader_finish(json, error))
        news = apply(reader, &event.rows, json_reader_document(json), error);
    else
        error_prefix(error, "its stream is damaged: ");
    json_reader_destroy(json);
    profile_process_free(&event.rows.process);
    profile_destroy(event.rows.profile);
    return news;
}

static struct profile_process complete_process(struct profile *profile,
                                               const struct known_process *known)
{
    struct profile_process process = profile_process_copy(&known->process);

    WORD_MAP_FOR_EACH(each, &known->sites) {
        vector_push(&process.sites, each->site);
        vector_last(&process.sites)->history =
            arena_copy(&profile->arena, &each->history, sizeof(each->history));
    }
    if (process_is_traced(&process.facts))
        process.facts.end_ns = MAX(process.facts.end_ns, profile->duration_ns);
    profile_process_note_pools(&process);
    return process;
}

struct profile *stream_reader_profile(const struct stream_reader *reader)
{
    const struct profile *heading = reader->heading;
    struct profile *profile = profile_create();

    profile->names = name_store_share(reader->store);
    vector_append(&profile->frames, reader->frames.items, reader->frames.count);
    if (!heading)
        return profile;
    profile->started_at = heading->started_at;
    profile->duration_ns = heading->duration_ns;
    profile->peak_bytes = heading->peak_bytes;
    profile->sample_interval = heading->sample_interval;
    profile->folder = heading->folder;
    profile->notes = string_list_copy(&heading->notes);
    skipped_list_append(&profile->skipped, &heading->skipped);
    VECTOR_FOR_EACH(known, &reader->processes)
        vector_push(&profile->processes, complete_process(profile, known));
    return profile;
}

void stream_reader_restart(struct stream_reader *reader)
{
    VECTOR_FOR_EACH(known, &reader->processes)
        free_process(known);
    vector_free(&reader->processes);
    vector_free(&reader->frame_indexes);
    vector_free(&reader->references.texts);
    vector_free(&reader->references.lists);
    profile_destroy(reader->heading);
    reader->heading = NULL;
    reader->has_hello = false;
}

struct stream_reader *stream_reader_create(void)
{
    return memory_copy(&(struct stream_reader){.store = name_store_create()},
                       sizeof(struct stream_reader));
}

void stream_reader_destroy(struct stream_reader *reader)
{
    if (!reader)
        return;
    stream_reader_restart(reader);
    name_store_drop(reader->store);
    interner_free(&reader->frame_keys);
    vector_free(&reader->frames);
    free(reader);
}
