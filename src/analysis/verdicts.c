#include "analysis/verdicts.h"

#include <sys/param.h>

static uint64_t total_weight(struct folding *folding, struct ranking_request request)
{
    struct ranking ranking = ranking_create(folding, &request);
    uint64_t total = ranking.total_weight;

    ranking_free(&ranking);
    return total;
}

bool verdicts_lack_scan(const struct profile_process *process)
{
    return !profile_process_knows_lost(process) &&
           (process->facts.ending != ENDING_EXEC || process->scanned ||
            process_scan_failure(&process->facts));
}

static void add_scan(struct verdicts *verdicts, const struct profile_process *process)
{
    const struct process_facts *facts = &process->facts;
    struct scan_figures scan = profile_process_scan(process);
    struct scan_figures pools = profile_process_pool_scan(process, NULL);
    struct scan_figures older = profile_process_older_scan(process);

    verdicts->older_lost_bytes += scan_leaked_bytes(&older);
    VECTOR_FOR_EACH(site, &process->sites)
        verdicts->lost_mapped_bytes += site->residence.lost_mapped_bytes;
    if (profile_process_knows_lost(process)) {
        scan_figures_add(&verdicts->scan, &scan);
        scan_figures_add(&verdicts->pool_scan, &pools);
        verdicts->scanned_processes++;
    } else if (verdicts_lack_scan(process)) {
        verdicts->unscanned_processes++;
        verdicts->scan_failure = verdicts->scan_failure ?: process_scan_failure(facts);
        verdicts->scan_asked |= facts->scan_asked;
        verdicts->never_scanned_processes += !process->figures.earlier_scan_ns;
    }
    if (process->figures.earlier_scan_ns && !process->scanned) {
        verdicts->earlier_lost_bytes += scan_leaked_bytes(&scan);
        verdicts->earlier_scan_ns =
            MAX(verdicts->earlier_scan_ns, facts->start_ns + process->figures.earlier_scan_ns);
    }
    if (scan_leaked_bytes(&scan) && facts->unread)
        verdicts->unread = facts->unread;
}

/* Where the kernel has settled a site's growth, its samples' error no longer matters. */
static double growth_variance(const struct profile_process *process)
{
    double sum = 0;

    VECTOR_FOR_EACH(site, &process->sites) {
        if (!profile_site_is_nested(site) && (site->settled.cause <= CAUSE_RISES))
            sum += site->figures.variances.live_bytes;
    }
    return sum;
}

struct verdicts verdicts_of_profile(struct folding *folding, const struct profile *profile)
{
    struct verdicts verdicts = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        struct ranking_request request = {profile, process, STORAGE_OWN, SORT_GROWING, GROUP_LINE};

        add_scan(&verdicts, process);
        if (process->facts.ending == ENDING_EXEC)
            continue;
        verdicts.growth_known |=
            growth_judge(&process->figures.clock, NULL, 0, 0).trend != TREND_UNKNOWN;
        verdicts.unexplained_bytes += process->figures.unexplained_bytes;
        verdicts.file_gain_bytes += process->figures.file_gain_bytes;
        verdicts.growth_variance += growth_variance(process);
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
