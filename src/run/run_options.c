#include "run/run_options.h"

#include "base/clock.h"
#include "base/units.h"
#include "proc/family.h"
#include "source/uprobes/machine.h"
#include "wire/sampling.h"

static enum offspring_choice choose_offspring(const struct run_options *options)
{
    if (!options->pids.count)
        return OFFSPRING_IGNORED;
    if (options->follow == CHOICE_DEFAULT)
        return OFFSPRING_TAKEN;
    return options->follow == CHOICE_YES ? OFFSPRING_TAKEN_OF_ANY : OFFSPRING_COUNTED;
}

static bool has_many_descendants(const struct run_options *options)
{
    enum {
        CROWD = 16
    };
    size_t count = 0;

    for (size_t i = 0; i < options->pids.count && options->follow != CHOICE_NO; i++) {
        number_list descendants = proc_list_descendants(options->pids.items[i]);

        count += descendants.count;
        vector_free(&descendants);
    }
    return count >= CROWD;
}

struct capture_options run_options_for_capture(const struct run_options *options, bool lacks_bpf)
{
    bool launches = options->command != NULL;
    bool chooses = program_choice_is_made(options->programs);
    const bool *fails_on = options->text->conditions.is_wanted;
    bool follow = options->follow == CHOICE_DEFAULT
                      ? lacks_bpf || chooses || machine_has_multi_links()
                      : options->follow == CHOICE_YES;
    bool scan = options->scan == CHOICE_DEFAULT ? launches : options->scan == CHOICE_YES;
    unsigned awaited_calls = watcher_awaited_calls(&options->watches);

    return (struct capture_options){
        .custom = &options->allocator,
        .folders = options->names.opened.folders,
        .programs = options->programs,
        .folder = options->folder,
        .follow = follow,
        .ends_with_command = options->ends_with_command,
        .is_quiet = options->text->is_quiet,
        .offspring = choose_offspring(options),
        .expects_crowds = has_many_descendants(options),
        .launches = launches,
        .scans = scan,
        .seizes_at_exit = scan && !launches && !options->selects && !awaited_calls,
        .keep_ptrace = follow || scan || chooses || awaited_calls,
        .awaited_calls = awaited_calls,
        .sample_interval = options->sample_interval,
        .via = options->via,
        .lacks_bpf = lacks_bpf,
        .clears = (fails_on[CONDITION_LEAK] || fails_on[CONDITION_POOL_LEAK]) && launches && scan,
        .tells_allocators = fails_on[CONDITION_FINDING] && launches && !awaited_calls,
        .seed = run_options_choose_seed(),
        .selection = options->selects ? &options->selection : NULL,
        .takes_offers = options->selects,
        .max_overhead = options->max_overhead,
        .max_pause_ns = options->max_pause_ns,
    };
}

struct live_view_options run_options_for_view(const struct run_options *options)
{
    return (struct live_view_options){
        .is_top = options->is_top,
        .interval_ns = options->interval_ns,
        .refresh_ns = options->refresh_ns,
        .has_command = options->command != NULL,
        .dumps_to_stdout = options->output_path && strcmp(options->output_path, "-") == 0,
        .text = options->text,
    };
}

uint64_t run_options_choose_seed(void)
{
    uint64_t seed;

    if (!parse_count(getenv("MEMTRACE_SEED") ?: "", UINT64_MAX, &seed))
        seed = clock_now_ns();
    return sampling_mix(seed + 1);
}
