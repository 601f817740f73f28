#include "report/pprof.h"

#include "analysis/call_tree.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "pprof.pb-c.h"
#include "report/words.h"

struct pprof {
    FILE *out;
    VECTOR(uint8_t) packed;
    const struct profile *profile;
    struct folding *folding;
    struct interner strings;
    struct interner mappings;
    struct interner functions;
    struct interner locations;
    uint32_t *single_locations; /* by frame, for those that no inlined call comes with */
    VECTOR(uint64_t) stack;
};

static void put_part(struct pprof *pprof, const Pprof__Profile *part)
{
    vector_reserve(&pprof->packed, pprof__profile__get_packed_size(part));
    fwrite_unlocked(pprof->packed.items, 1, pprof__profile__pack(part, pprof->packed.items),
                    pprof->out);
}

/* Sends a profile that has one element in one of its lists. */
#define PUT_ONE(pprof, list, element)                                                              \
    ({                                                                                             \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                                               \
        __typeof__(element) element_ = (element);                                                  \
        part_.n_##list = 1;                                                                        \
        part_.list = &element_;                                                                    \
        put_part((pprof), &part_);                                                                 \
    })

/* Returns whether the key is new. Ids count from 1. */
static bool identify(struct interner *known, const void *key, size_t size, uint64_t *id)
{
    size_t count = interner_count(known);

    *id = interner_add(known, key, size) + 1;
    return *id > count;
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
    uint64_t id;

    if (identify(&pprof->strings, text ?: "", strlen(text ?: ""), &id)) {
        AUTO_FREE char *printable = text_printable(text ?: "");

        PUT_ONE(pprof, strings, printable);
    }
    return (int64_t)id - 1;
}

/* Saying that names are there keeps pprof from looking for the binaries. */
static uint64_t mapping_id(struct pprof *pprof, const struct profile_frame *frame)
{
    const char *key[] = {frame->module, frame->build_id};
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    if (identify(&pprof->mappings, key, sizeof(key), &mapping.id)) {
        mapping.limit = UINT64_MAX;
        mapping.file = string_index(pprof, frame->module ?: "[generated code]");
        mapping.build_id = string_index(pprof, frame->build_id);
        mapping.has_functions = mapping.has_files = true;
        mapping.has_lines = mapping.has_inlined_frames = true;
        PUT_ONE(pprof, mappings, &mapping);
    }
    return mapping.id;
}

static uint64_t function_id(struct pprof *pprof, const char *name, const char *whole_name,
                            const char *file)
{
    const int64_t key[] = {string_index(pprof, name), string_index(pprof, whole_name),
                           string_index(pprof, file)};
    Pprof__Function function = PPROF__FUNCTION__INIT;

    if (identify(&pprof->functions, key, sizeof(key), &function.id)) {
        function.name = key[0];
        function.system_name = key[1];
        function.file = key[2];
        PUT_ONE(pprof, functions, &function);
    }
    return function.id;
}

/* A location is one address: inlined calls, then the function that they are in. */
static uint64_t location_id(struct pprof *pprof, const uint32_t *frames, size_t count)
{
    Pprof__Location location = PPROF__LOCATION__INIT;

    if (!identify(&pprof->locations, frames, count * sizeof(*frames), &location.id))
        return location.id;

    AUTO_FREE Pprof__Line *lines = memory_zeroed(count, sizeof(*lines));
    AUTO_FREE Pprof__Line **pointers = memory_zeroed(count, sizeof(*pointers));
    location.lines = pointers;
    location.n_lines = count ?: 1;
    pointers[0] = lines;
    pprof__line__init(lines);
    if (!count)
        lines->function = function_id(pprof, LABEL_NO_STACK, NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        const struct profile_frame *frame = &pprof->profile->frames.items[frames[i]];
        AUTO_FREE char *place = describe_place(frame, NULL);

        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function = function_id(pprof, folding_name(pprof->folding, frames[i]) ?: place,
                                        frame->function, frame->file);
        lines[i].line = frame->line;
        location.mapping = mapping_id(pprof, frame);
        location.address = frame->offset;
    }
    PUT_ONE(pprof, locations, &location);
    return location.id;
}

static void locate_stack(struct pprof *pprof, const struct profile_stack *stack)
{
    pprof->stack.count = 0;
    for (size_t start = 0, end = 1; end <= stack->depth; end++) {
        uint32_t *single = &pprof->single_locations[stack->frames[start]];

        if (end < stack->depth && profile_frame_at(pprof->profile, stack, end - 1)->inlined)
            continue;
        if (end - start == 1 && !*single)
            *single = (uint32_t)location_id(pprof, stack->frames + start, 1);
        vector_push(&pprof->stack, end - start == 1
                                       ? *single
                                       : location_id(pprof, stack->frames + start, end - start));
        start = end;
    }
    if (!stack->depth)
        vector_push(&pprof->stack, location_id(pprof, NULL, 0));
}

static const char *const sample_types[][2] = {
    {"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_objects", "count"},
    {"inuse_space", "bytes"},   {"peak_space", "bytes"},  {"lost_space", "bytes"},
};

static Pprof__Label *add_label(struct pprof *pprof, Pprof__Sample *sample, const char *key)
{
    Pprof__Label *label = sample->labels[sample->n_labels++];

    label->key = string_index(pprof, key);
    return label;
}

static void put_sample(struct pprof *pprof, const struct profile_process *process,
                       const struct profile_site *site, bool with_lost)
{
    const struct tally *tally = &site->figures.tally;
    int64_t values[] = {
        (int64_t)tally->allocations,          (int64_t)tally->allocated_bytes,
        (int64_t)tally->live_blocks,          (int64_t)tally->live_bytes,
        (int64_t)site->figures.bytes_at_peak, (int64_t)scan_leaked_bytes(&site->scan),
    };
    Pprof__Label labels[3 + LABEL_COUNT];
    Pprof__Label *pointers[ARRAY_LENGTH(labels)];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;

    locate_stack(pprof, &site->stack);
    sample.labels = pointers;
    for (size_t i = 0; i < ARRAY_LENGTH(labels); i++)
        pprof__label__init(pointers[i] = &labels[i]);
    add_label(pprof, &sample, "comm")->text = string_index(pprof, process->facts.comm);
    add_label(pprof, &sample, "pid")->number = process->facts.pid;
    if (site->figures.variances.live_bytes > 0)
        add_label(pprof, &sample, "inuse_space_error")->number =
            (int64_t)live_bytes_error(&site->figures);
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        if (site->labels.of[i] && *site->labels.of[i] && (i != LABEL_TYPE || !site->type_blocks))
            add_label(pprof, &sample, label_names[i])->text =
                string_index(pprof, site->labels.of[i]);
    }
    sample.n_locations = pprof->stack.count;
    sample.locations = pprof->stack.items;
    sample.n_values = ARRAY_LENGTH(values) - !with_lost;
    sample.values = values;

    PUT_ONE(pprof, samples, &sample);
}

static Pprof__ValueType value_type(struct pprof *pprof, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;

    value.type = string_index(pprof, type);
    value.unit = string_index(pprof, unit);
    return value;
}

/*
 * A heap profile is the state at one moment. It has no duration, since consumers take a profile
 * that has one for the change during that time. A comment tells how long the trace has been.
 */
static void put_heading(struct pprof *pprof, bool with_lost, uint64_t time_ns)
{
    const struct profile *profile = pprof->profile;
    string_list warnings = words_for_warnings(profile, 4);
    Pprof__Profile heading = PPROF__PROFILE__INIT;

    string_index(pprof, "");
    for (size_t i = 0; i < ARRAY_LENGTH(sample_types) - !with_lost; i++) {
        Pprof__ValueType type = value_type(pprof, sample_types[i][0], sample_types[i][1]);

        PUT_ONE(pprof, sample_types, &type);
    }
    VECTOR_FOR_EACH(warning, &warnings)
        PUT_ONE(pprof, comments, string_index(pprof, *warning));
    string_list_free(&warnings);

    AUTO_FREE char *length =
        profile->is_inspection
            ? string_copy("inspected, and not traced")
            : string_format("traced for %s", format_duration(profile->duration_ns).text);
    PUT_ONE(pprof, comments, string_index(pprof, length));

    Pprof__ValueType period_type = value_type(pprof, "space", "bytes");
    heading.period_type = &period_type;
    heading.period = (int64_t)(profile->sample_interval ?: 1);
    heading.time_ns = (int64_t)time_ns;
    heading.default_sample_type = string_index(pprof, "inuse_space");
    put_part(pprof, &heading);

    /* pprof takes the first mapping for the program. */
    VECTOR_FOR_EACH(frame, &profile->frames) {
        if (frame->module && !path_is_library(frame->module)) {
            mapping_id(pprof, frame);
            break;
        }
    }
}

void pprof_write_at(FILE *out, const struct profile *profile, const struct text_options *options,
                    uint64_t time_ns)
{
    AUTO_FREE uint32_t *single_locations = memory_zeroed(profile->frames.count, sizeof(uint32_t));
    struct pprof pprof = {.out = out,
                          .profile = profile,
                          .folding = folding_create(profile, &options->folding),
                          .single_locations = single_locations};
    bool scanned = false;

    VECTOR_FOR_EACH(process, &profile->processes)
        scanned |= profile_process_knows_lost(process);
    put_heading(&pprof, scanned, time_ns);
    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites) {
            if (site_is_among(site, options->storage))
                put_sample(&pprof, process, site, scanned);
        }
    }
    interner_free(&pprof.strings);
    interner_free(&pprof.mappings);
    interner_free(&pprof.functions);
    interner_free(&pprof.locations);
    vector_free(&pprof.stack);
    vector_free(&pprof.packed);
    folding_destroy(pprof.folding);
}

void pprof_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    time_t start = profile_start_time(profile);

    pprof_write_at(out, profile, options,
                   start > 0 ? (uint64_t)start * SECOND_NS + profile->duration_ns : 0);
}
