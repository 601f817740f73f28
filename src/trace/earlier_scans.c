#include "trace/earlier_scans.h"

#include <sys/param.h>

#include "base/word_map.h"

struct earlier_loss {
    uint64_t key; /* the id of the site, plus one */
    struct amount lost;
    struct amount indirect;
};

struct earlier_scan {
    uint32_t pid;
    uint64_t start_ns; /* tells the programs of one pid apart */
    uint64_t after_ns;
    WORD_MAP(struct earlier_loss) losses;
    VECTOR(struct profile_holding) holdings; /* with the ids of sites in place of their indexes */
};

static void scan_free(struct earlier_scan *scan)
{
    word_map_free(&scan->losses);
    vector_free(&scan->holdings);
}

static struct earlier_scan record(const struct profile_process *process)
{
    const struct process_facts *facts = &process->facts;
    const struct profile_site *sites = process->sites.items;
    struct earlier_scan scan = {facts->pid, facts->start_ns,
                                .after_ns = MAX(facts->end_ns - facts->start_ns, 1)};

    VECTOR_FOR_EACH(site, &process->sites) {
        const struct amount *amounts = site->scan.amounts;

        if (site->storage != STORAGE_MALLOC || !scan_leaked_bytes(&site->scan))
            continue;

        struct earlier_loss *loss = word_map_obtain(&scan.losses, (uint64_t)site->id + 1);

        loss->lost = amounts[REACH_LOST];
        loss->indirect = amounts[REACH_INDIRECT];
    }
    VECTOR_FOR_EACH(each, &process->holdings)
        vector_push(&scan.holdings, (struct profile_holding){sites[each->holder].id,
                                                             sites[each->held].id, each->amount});
    return scan;
}

static struct earlier_scan *find(const struct earlier_scans *scans,
                                 const struct profile_process *process)
{
    VECTOR_FOR_EACH(scan, &scans->list) {
        if (scan->pid == process->facts.pid && scan->start_ns == process->facts.start_ns)
            return scan;
    }
    return NULL;
}

/* The list is made anew, so it has only processes that the run still keeps. */
void earlier_scans_note(struct earlier_scans *scans, const struct profile *profile)
{
    struct earlier_scans fresh = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        struct earlier_scan *before = find(scans, process);

        if (profile_process_knows_lost(process) && process_is_traced(&process->facts)) {
            vector_push(&fresh.list, record(process));
        } else if (before) {
            vector_push(&fresh.list, *before);
            *before = (struct earlier_scan){0};
        }
    }
    earlier_scans_free(scans);
    *scans = fresh;
}

/* A site that has less than was called lost has freed some of it, so the scan was wrong there. */
static bool restore_loss(struct profile_site *site, const struct earlier_loss *loss)
{
    const struct tally *tally = &site->figures.tally;
    struct amount sum = loss->lost;

    amount_add(&sum, loss->indirect);
    if (sum.blocks > tally->live_blocks || sum.bytes > tally->live_bytes)
        return false;
    site->scan.amounts[REACH_LOST] = loss->lost;
    site->scan.amounts[REACH_INDIRECT] = loss->indirect;
    site->scan.amounts[REACH_UNJUDGED] =
        (struct amount){tally->live_blocks - sum.blocks, tally->live_bytes - sum.bytes};
    return true;
}

static void restore(struct profile_process *process, const struct earlier_scan *scan)
{
    struct restored_site {
        uint64_t key; /* as that of its loss */
        uint32_t index;
    };
    WORD_MAP(struct restored_site) restored = {0};

    process->figures.earlier_scan_ns = scan->after_ns;
    VECTOR_FOR_EACH(site, &process->sites) {
        const struct earlier_loss *loss = word_map_find(&scan->losses, (uint64_t)site->id + 1);

        if (loss && site->storage == STORAGE_MALLOC && restore_loss(site, loss))
            word_map_obtain(&restored, loss->key)->index = (uint32_t)(site - process->sites.items);
    }
    VECTOR_FOR_EACH(each, &scan->holdings) {
        const struct restored_site *holder = word_map_find(&restored, (uint64_t)each->holder + 1);
        const struct restored_site *held = word_map_find(&restored, (uint64_t)each->held + 1);

        if (!holder || !held)
            continue;
        vector_push(&process->holdings,
                    (struct profile_holding){holder->index, held->index, each->amount});
        amount_add(&process->sites.items[holder->index].holds, each->amount);
    }
    word_map_free(&restored);
}

void earlier_scans_apply(const struct earlier_scans *scans, struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        const struct earlier_scan *scan = process->scanned ? NULL : find(scans, process);

        if (scan)
            restore(process, scan);
    }
}

void earlier_scans_free(struct earlier_scans *scans)
{
    VECTOR_FOR_EACH(scan, &scans->list)
        scan_free(scan);
    vector_free(&scans->list);
}
