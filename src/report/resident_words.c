#include "report/resident_words.h"

#include <sys/param.h>

#include "report/words.h"

struct resident_share words_for_share(const struct resident *resident,
                                      enum resident_share_kind kind)
{
    const struct resident_share shares[SHARE_COUNT] = {
        {resident->knows_free ? "heap in use" : "heap", resident->knows_free || resident->heap,
         resident->heap - resident->heap_free},
        {"heap free", resident->knows_free, resident->heap_free},
        {"stacks", true, resident->stacks},
        {"mapped", true, resident->mapped},
        {"shared", true, resident->shared},
        {"files", !resident->is_from_core, resident->files},
    };

    return shares[kind];
}

struct formatted words_for_share_size(const struct resident *resident,
                                      enum resident_share_kind kind)
{
    struct resident_share share = words_for_share(resident, kind);

    return share.is_known ? format_size(share.bytes) : (struct formatted){"unknown"};
}

static char *describe_heap(const struct resident *resident)
{
    if (resident->keeper == KEEPER_GLIBC)
        return string_format("glibc, %s", format_counted(resident->arenas, "arena").text);
    return string_copy(resident->keeper ? heap_keeper_names[resident->keeper] : "");
}

static char *describe_stacks(const struct resident *resident)
{
    AUTO_FREE char *ended =
        resident->ended_stacks
            ? string_format(" and %s ended", format_count(resident->ended_stacks).text)
            : NULL;

    return string_format("%s%s, with %s reserved", format_counted(resident->threads, "thread").text,
                         ended ?: "", format_size(resident->stacks_reserved).text);
}

char *words_for_share_detail(const struct resident *resident, enum resident_share_kind kind)
{
    switch (kind) {
    case SHARE_HEAP_USED:
        return describe_heap(resident);
    case SHARE_HEAP_FREE:
        return resident->knows_free ? string_format("the allocator keeps it, and could release %s",
                                                    format_size(resident->heap_releasable).text)
                                    : string_copy("");
    case SHARE_STACKS:
        return describe_stacks(resident);
    case SHARE_MAPPED:
        return string_copy("the program's own mappings, and its variables");
    case SHARE_SHARED:
        return string_copy("memfd, tmpfs, System V and shared anonymous memory");
    default:
        return string_copy(resident->is_from_core
                               ? "a core does not tell of them, nor of swap"
                               : "code and mapped files, which the kernel can drop");
    }
}

char *words_for_resident_total(const struct profile_process *process)
{
    const struct resident *start = &process->resident.start;
    const struct resident *end = &process->resident.end;
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fprintf(out, "%s%s", end->is_from_core ? "about " : "", format_size(end->total).text);
    if (start->is_known && end->time_ns > start->time_ns)
        fprintf(out, ", %s since attaching",
                words_for_change((int64_t)end->total - (int64_t)start->total, SORT_LIVE).text);
    if (end->swapped)
        fprintf(out, "; %s more in swap", format_size(end->swapped).text);
    if (end->limit)
        fprintf(out, "; its cgroup allows %s", format_size(end->limit).text);
    return text_buffer_close(&buffer);
}

char *words_for_shares(const struct resident *resident)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++) {
        struct resident_share share = words_for_share(resident, kind);

        if (share.bytes || !share.is_known)
            fprintf(out, "%s%s %s", ftell(out) ? ", " : "", share.label,
                    words_for_share_size(resident, kind).text);
    }
    return text_buffer_close(&buffer);
}

const char *words_for_cause(enum growth_cause cause, bool is_growing)
{
    static const char *const growing[CAUSE_COUNT] = {
        [CAUSE_REPLACES] = "the rest of its blocks replace older ones",
        [CAUSE_UNTOUCHED] = "only the pages that were touched count",
        [CAUSE_STEPS] = "it is allocated in steps, and resident memory climbs as they are filled",
        [CAUSE_TOUCHES] = "estimated from samples of page faults; no traced call explains it",
    };
    static const char *const steady[CAUSE_COUNT] = {
        [CAUSE_REPLACES] = "its blocks replace older ones: the heap does not grow with them",
    };

    return (is_growing ? growing : steady)[cause];
}

/* The share that has gained the most. */
static const char *words_for_where(const struct profile_process *process)
{
    static const char *const places[SHARE_FILES] = {
        ", mostly as heap in use", ", mostly as free heap that the allocator keeps",
        ", mostly in stacks", ", mostly in its own mappings", ", mostly as shared memory"};
    const char *place = "";
    int64_t most = (int64_t)process->figures.unexplained_bytes / 2;

    for (enum resident_share_kind kind = 0; kind < SHARE_FILES; kind++) {
        int64_t gain = (int64_t)words_for_share(&process->resident.end, kind).bytes -
                       (int64_t)words_for_share(&process->resident.start, kind).bytes;

        if (gain > most && (process->resident.start.is_known || process->facts.from_start)) {
            most = gain;
            place = kind == SHARE_HEAP_USED && !process->resident.end.knows_free
                        ? ", mostly in the heap"
                        : places[kind];
        }
    }
    return place;
}

static const struct resident_part *most_grown_file(const struct profile_process *process)
{
    const struct resident_part *most = NULL;
    uint64_t most_gain = 0;

    VECTOR_FOR_EACH(file, &process->resident.end.open_files) {
        uint64_t gain = file->bytes;

        VECTOR_FOR_EACH(before, &process->resident.start.open_files)
            gain -= before->place == file->place ? MIN(before->bytes, gain) : 0;
        if (gain > most_gain) {
            most_gain = gain;
            most = file;
        }
    }
    return most;
}

string_list words_for_siteless_growth(const struct profile_process *process, bool names_process)
{
    string_list sentences = {0};
    const struct process_figures *figures = &process->figures;
    const struct resident_part *file = most_grown_file(process);
    AUTO_FREE char *who =
        names_process ? string_format("%s (pid %u): ", process->facts.comm, process->facts.pid)
                      : NULL;
    AUTO_FREE char *which = file ? string_format(", most of all descriptor %u, %s",
                                                 (unsigned)file->place, file->name ?: "a file")
                                 : NULL;

    if (figures->unexplained_bytes)
        vector_push(&sentences,
                    string_format("%sresident memory has climbed by %s that no site explains%s",
                                  who ?: "", format_size(figures->unexplained_bytes).text,
                                  words_for_where(process)));
    if (figures->file_gain_bytes)
        vector_push(&sentences,
                    string_format("%sopen files in memory have grown by %s%s", who ?: "",
                                  format_size(figures->file_gain_bytes).text, which ?: ""));
    return sentences;
}

static uint64_t siteless_bytes(const struct profile_process *process)
{
    return process->figures.unexplained_bytes + process->figures.file_gain_bytes;
}

string_list words_beyond_verdicts(const struct profile *profile, const struct verdicts *verdicts)
{
    const struct profile_process *worst = NULL;
    string_list sentences = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        if (siteless_bytes(process) > (worst ? siteless_bytes(worst) : 0))
            worst = process;
    }
    if (worst)
        sentences = words_for_siteless_growth(worst, profile->processes.count > 1);
    if (verdicts->older_lost_bytes)
        vector_push(&sentences, string_format("%s of older blocks is lost too",
                                              format_size(verdicts->older_lost_bytes).text));
    if (verdicts->lost_mapped_bytes)
        vector_push(&sentences, string_format("nothing points to %s of mappings",
                                              format_size(verdicts->lost_mapped_bytes).text));
    return sentences;
}
