#include "model/figures.h"

/* Expanded in place and not walked, since a report makes several sums for each site. */
#define ADD(member, key, kind, presence) sum->member += field_kind_adds_up(kind) ? part->member : 0;

void tally_merge(struct tally *sum, const struct tally *part)
{
    TALLY_FIELDS(ADD)
}

void totals_merge(struct totals *sum, const struct totals *part)
{
    tally_merge(&sum->tally, &part->tally);
    PEAK_FIELDS(ADD)
}

void totals_add_site(struct totals *sum, const struct site_figures *site)
{
    tally_merge(&sum->tally, &site->tally);
    sum->peak_bytes += site->bytes_at_peak;
}

static void variances_add(struct variances *sum, const struct variances *part)
{
    VARIANCE_FIELDS(ADD)
}

static void tick_figures_add(struct tick_figures *sum, const struct tick_figures *part)
{
    SITE_TICK_FIELDS(ADD)
}

static void tick_totals_add(struct tick_totals *sum, const struct tick_totals *part)
{
    PROCESS_TICK_FIELDS(ADD)
}

void site_figures_add(struct site_figures *sum, const struct site_figures *part)
{
    tally_merge(&sum->tally, &part->tally);
    variances_add(&sum->variances, &part->variances);
    tick_figures_add(&sum->in_ticks, &part->in_ticks);
    SITE_FIELDS(ADD)
}

void site_residence_add(struct site_residence *sum, const struct site_residence *part)
{
    sum->is_known |= part->is_known;
    sum->untouched_bytes += part->untouched_bytes;
    SITE_RESIDENCE_FIELDS(ADD)
}

void process_figures_add(struct process_figures *sum, const struct process_figures *part)
{
    for (size_t storage = 0; storage < STORAGE_COUNT; storage++)
        totals_merge(&sum->totals[storage], &part->totals[storage]);
    tick_totals_add(&sum->ticks, &part->ticks);
    PROCESS_FIELDS(ADD, ADD)
}

bool site_figures_differ(const struct site_figures *left, const struct site_figures *right)
{
    /* Most sites do not change between two updates, and this finds that out fastest. */
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    if (memcmp(left, right, sizeof(*left)) == 0)
        return false;
    return fields_differ(&tally_fields, &left->tally, &right->tally) ||
           fields_differ(&site_fields, left, right) ||
           fields_differ(&variance_fields, &left->variances, &right->variances) ||
           fields_differ(&site_tick_fields, &left->in_ticks, &right->in_ticks);
}

bool process_figures_differ(const struct process_figures *left, const struct process_figures *right)
{
    /* The totals of the pools' classes follow from the sites. */
    for (size_t storage = 0; storage < STORAGE_POOLED; storage++) {
        const struct totals *a = &left->totals[storage];
        const struct totals *b = &right->totals[storage];

        if (fields_differ(&tally_fields, &a->tally, &b->tally) || fields_differ(&peak_fields, a, b))
            return true;
    }
    return fields_differ(&process_fields, left, right) ||
           fields_differ(&process_tick_fields, &left->ticks, &right->ticks) ||
           left->clock.count != right->clock.count;
}

void totals_shift(struct totals *totals, uint64_t shift_ns)
{
    fields_shift(&tally_fields, &totals->tally, shift_ns);
    fields_shift(&peak_fields, totals, shift_ns);
}

void site_figures_shift(struct site_figures *figures, uint64_t shift_ns)
{
    fields_shift(&tally_fields, &figures->tally, shift_ns);
    fields_shift(&site_fields, figures, shift_ns);
    fields_shift(&site_tick_fields, &figures->in_ticks, shift_ns);
}

void process_figures_shift(struct process_figures *figures, uint64_t shift_ns)
{
    for (size_t storage = 0; storage < STORAGE_POOLED; storage++)
        totals_shift(&figures->totals[storage], shift_ns);
    fields_shift(&process_fields, figures, shift_ns);
    fields_shift(&process_tick_fields, &figures->ticks, shift_ns);
}
