#include "report/advice.h"

#include <sys/param.h>

#include "base/units.h"

enum {
    LEAST_BYTES = 8 << 20, /* that are worth a line, if they are also an eighth of the total */
    MANY_ARENAS = 4,
    CACHED_STACK_BYTES = 40 << 20, /* glibc keeps this much of the stacks of joined threads */
    LEAST_UNJOINED = 8,
    DEEP_STACK_BYTES = 256 << 10,
    HOLLOW_STACKS_BYTES = 256 << 20,
};

struct tip {
    uint64_t weight;
    char *text; /* NULL if it does not apply */
};

static bool is_notable(const struct resident *resident, uint64_t bytes)
{
    return bytes >= MAX(LEAST_BYTES, resident->total / 8);
}

static struct tip on_free_heap(const struct resident *resident)
{
    static const char *const remedies[KEEPER_COUNT] = {
        [KEEPER_GLIBC] = "malloc_trim(0) would release",
        [KEEPER_JEMALLOC] = "MALLOC_CONF=background_thread:true,dirty_decay_ms:1000 would release",
        [KEEPER_TCMALLOC] = "TCMALLOC_RELEASE_RATE=10, or ReleaseFreeMemory(), would release",
        [KEEPER_MIMALLOC] = "a shorter purge delay, or mi_collect(true), would release",
    };

    if (!is_notable(resident, resident->heap_free) || !resident->keeper)
        return (struct tip){0};
    if (resident->heap_releasable < resident->heap_free / 4)
        return (struct tip){
            resident->heap_free,
            string_format("%s holds %s free in gaps too small to release; keep long-lived blocks "
                          "apart from brief ones",
                          heap_keeper_names[resident->keeper],
                          format_size(resident->heap_free).text)};
    return (struct tip){
        resident->heap_free,
        string_format("%s holds %s free; %s up to %s", heap_keeper_names[resident->keeper],
                      format_size(resident->heap_free).text, remedies[resident->keeper],
                      format_size(resident->heap_releasable).text)};
}

static struct tip on_arenas(const struct resident *resident)
{
    if (resident->arenas < MANY_ARENAS || !is_notable(resident, resident->arena_free))
        return (struct tip){0};
    return (struct tip){
        resident->arena_free,
        string_format("%s of the free heap is spread over %s; start it with MALLOC_ARENA_MAX=2",
                      format_size(resident->arena_free).text,
                      format_counted(resident->arenas, "arena").text)};
}

static struct tip on_stacks(const struct resident *resident)
{
    uint64_t stacks = MAX(resident->threads + resident->ended_stacks, 1);
    uint64_t ended_bytes = resident->stacks_reserved / stacks * resident->ended_stacks;

    if (resident->ended_stacks >= LEAST_UNJOINED && ended_bytes > CACHED_STACK_BYTES * 5 / 4)
        return (struct tip){
            MAX(resident->stacks, LEAST_BYTES),
            string_format("%s ended but were never joined, and keep %s of stacks reserved; "
                          "call pthread_join or pthread_detach",
                          format_counted(resident->ended_stacks, "thread").text,
                          format_size(ended_bytes).text)};
    if (is_notable(resident, resident->stacks))
        return (struct tip){resident->stacks,
                            string_format("%s touched %s of stack, which stays resident; %s",
                                          format_counted(resident->threads, "thread").text,
                                          format_size(resident->stacks).text,
                                          resident->stacks / stacks >= DEEP_STACK_BYTES
                                              ? "look for large local variables or deep recursion"
                                              : "use fewer threads")};
    if (resident->stacks_reserved >= MAX(HOLLOW_STACKS_BYTES, resident->total * 4))
        return (struct tip){1, string_format("the stacks of %s reserve %s, but only %s is touched; "
                                             "that costs addresses, not memory",
                                             format_counted(resident->threads, "thread").text,
                                             format_size(resident->stacks_reserved).text,
                                             format_size(resident->stacks).text)};
    return (struct tip){0};
}

static struct tip on_runtime(const struct resident *resident)
{
    static const char *const tools[RUNTIME_COUNT] = {
        [RUNTIME_JAVA] = "the JVM's garbage-collected heap; use `jcmd PID GC.class_histogram`",
        [RUNTIME_NODE] =
            "V8's garbage-collected heap; take a heap snapshot, with --heapsnapshot-signal",
        [RUNTIME_DOTNET] = ".NET's garbage-collected heap; use dotnet-gcdump",
        [RUNTIME_GO] = "Go's garbage-collected heap; use Go's own pprof",
        [RUNTIME_PYTHON] = "Python's small objects; trace it with the gate to see their lines",
    };

    if (!resident->runtime || !is_notable(resident, resident->mapped))
        return (struct tip){0};
    return (struct tip){resident->mapped, string_format("the %s of mappings probably holds %s",
                                                        format_size(resident->mapped).text,
                                                        tools[resident->runtime])};
}

static struct tip on_open_files(const struct resident *resident)
{
    uint64_t unmapped =
        resident->open_file_bytes - MIN(resident->shared, resident->open_file_bytes);

    if (!is_notable(resident, unmapped))
        return (struct tip){0};
    return (struct tip){
        unmapped, string_format("its open memfd and tmpfs files take %s beyond resident memory; "
                                "close, delete or truncate them",
                                format_size(unmapped).text)};
}

static int compare_tips(const void *left, const void *right)
{
    return ORDER(((const struct tip *)right)->weight, ((const struct tip *)left)->weight);
}

string_list advice_for(const struct profile_process *process)
{
    const struct resident *resident = &process->resident.end;
    /* What a program has freed just before it exits is no burden. */
    bool has_exited = process->facts.from_start && process->facts.ending == ENDING_CODE;
    struct tip tips[] = {has_exited ? (struct tip){0} : on_free_heap(resident),
                         has_exited ? (struct tip){0} : on_arenas(resident), on_stacks(resident),
                         process->facts.has_objects ? (struct tip){0} : on_runtime(resident),
                         on_open_files(resident)};
    string_list lines = {0};

    qsort(tips, ARRAY_LENGTH(tips), sizeof(tips[0]), compare_tips);
    for (size_t i = 0; i < ARRAY_LENGTH(tips); i++) {
        if (tips[i].text && lines.count < ADVICE_MAX_LINES)
            vector_push(&lines, tips[i].text);
        else
            free(tips[i].text);
    }
    return lines;
}
