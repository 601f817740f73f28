#include "analysis/verdicts.h"

static uint64_t total_weight(struct folding *folding, struct ranking_request request)
{
    struct ranking ranking = ranking_create(folding, &request);
    uint64_t total = ranking.total_weight;

    ranking_free(&ranking);
    return total;
}

struct verdicts verdicts_of_profile(struct folding *folding, const struct profile *profile)
{
    struct verdicts verdicts = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        struct scan_figures scan = profile_process_scan(process);
        struct ranking_request request = {profile, process, STORAGE_OWN, SORT_GROWING, GROUP_LINE};

        if (process->facts.ending == ENDING_EXEC)
            continue;
        scan_figures_add(&verdicts.scan, &scan);
        verdicts.scanned_processes += process->scanned;
        verdicts.unscanned_processes += !process->scanned;
        verdicts.growth_known |= growth_judge(&process->clock, NULL, 0, 0).trend != TREND_UNKNOWN;
        verdicts.growing_bytes += total_weight(folding, request);
        request.key = SORT_GROWTH;
        verdicts.gained_bytes += total_weight(folding, request);
        request.key = SORT_STEADY;
        request.storage = STORAGE_MALLOC;
        verdicts.steady_bytes += total_weight(folding, request);
        request.key = SORT_UNDECIDED;
        if (profile->sample_interval)
            verdicts.undecided_bytes += total_weight(folding, request);
    }
    return verdicts;
}
