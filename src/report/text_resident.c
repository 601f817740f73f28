#include "report/text_resident.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analysis/short_name.h"
#include "report/advice.h"
#include "report/resident_words.h"
#include "report/text_coverage.h"
#include "report/text_verdicts.h"

enum {
    DETAIL_COLUMN = 12,
    SHARE_DETAIL_COLUMN = 25,
    NOTABLE_BYTES = 1 << 20,
    FRAGMENTED_BYTES = 8 << 20,
    MAX_TYPE_COLUMNS = 48,
    FITTING_PARTS = 3,
    FITTING_CLASSES = 5,
};

bool text_resident_is_fragmented(const struct profile_process *process)
{
    const struct resident *end = &process->resident.end;

    return end->heap_free >= MAX(FRAGMENTED_BYTES, end->heap / 4);
}

static void print_remarks(struct page *page, const struct profile_process *process)
{
    string_list advice = advice_for(process);

    VECTOR_FOR_EACH(gap, &process->resident.end.gaps) {
        page_print(page, STYLE_WARNING, "  ! %s", *gap);
        page_end_line(page);
    }
    VECTOR_FOR_EACH(line, &advice) {
        page_print(page, STYLE_NAME, "  > ");
        page_print(page, STYLE_PLAIN, "%s", *line);
        page_end_line(page);
    }
    string_list_free(&advice);
}

static void print_moment(struct page *page, const char *label, const struct resident *resident)
{
    page_print(page, STYLE_FAINT, "%10s", label);
    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++)
        page_print(page, STYLE_PLAIN, "%*s", kind ? 11 : 13,
                   words_for_share_size(resident, kind).text);
    page_end_line(page);
}

static void print_open_files(struct page *page, const struct resident *resident, size_t fitting)
{
    for (size_t i = 0; i < resident->open_files.count && i < page_limit(page, fitting); i++) {
        const struct resident_part *file = &resident->open_files.items[i];

        page_print(page, STYLE_HEADING, "%10s  ", format_size(file->bytes).text);
        page_print(page, STYLE_PLAIN, "open as descriptor %" PRIu64 ": ", file->place);
        page_print(page, STYLE_PLACE, "%s", file->name ?: "a file");
        page_end_line(page);
    }
}

/* The last look at a large process, or at one that has ended unseen, may be some time ago. */
static void print_lateness(struct page *page, const struct profile_process *process)
{
    uint64_t time_ns = process->resident.end.time_ns;

    if (process->facts.end_ns > time_ns + (process->facts.end_ns - process->facts.start_ns) / 8)
        page_print(page, STYLE_FAINT, " (%s earlier)",
                   format_duration(process->facts.end_ns - time_ns).text);
}

void text_resident(struct page *page, const struct profile_process *process, bool names_process)
{
    const struct resident *start = &process->resident.start;
    const struct resident *end = &process->resident.end;

    if (!end->is_known)
        return;

    AUTO_FREE char *total = words_for_resident_total(process);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "RESIDENT  ");
    if (names_process) {
        page_process_name(page, &process->facts);
        page_print(page, STYLE_PLAIN, ": ");
    }
    page_print(page, STYLE_PLAIN, "%s", total);
    print_lateness(page, process);
    if (start->is_known && start->time_ns < end->time_ns) {
        page_end_line(page);
        page_indent(page, 10);
        for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++)
            page_print(page, STYLE_FAINT, "%*s", kind ? 11 : 13, words_for_share(end, kind).label);
        page_end_line(page);
        print_moment(page, "start", start);
        print_moment(page, "end", end);
    } else {
        AUTO_FREE char *shares = words_for_shares(end);

        page_print(page, STYLE_PLAIN, ": %s", shares);
        page_end_line(page);
    }
    if (end->open_file_bytes >= NOTABLE_BYTES)
        print_open_files(page, end, 1);
    print_remarks(page, process);
}

static void print_class_verdict(struct page *page, const struct profile_process *process,
                                const struct profile_older *class)
{
    const struct amount *amounts = class->scan.amounts;
    uint64_t lost_blocks = amounts[REACH_LOST].blocks + amounts[REACH_INDIRECT].blocks;

    if (!process->older.is_scanned || (!lost_blocks && !class->holder))
        return;
    page_indent(page, DETAIL_COLUMN);
    if (lost_blocks == class->amount.blocks)
        page_print(page, STYLE_ALARM, "all lost");
    else if (lost_blocks)
        page_print(page, STYLE_ALARM, "%s lost, in %s",
                   format_size(scan_leaked_bytes(&class->scan)).text,
                   format_counted(lost_blocks, "block").text);
    if (class->holder) {
        page_print(page, STYLE_PLAIN, "%s", lost_blocks ? "; others are " : "");
        text_root(page, class->holder);
        if (amounts[REACH_POSSIBLE].bytes > class->amount.bytes / 2)
            page_print(page, STYLE_FAINT, " (interior pointers only)");
    }
    page_end_line(page);
}

static uint64_t notable_pin(const struct profile_process *process,
                            const struct profile_older *class)
{
    uint64_t least = MAX(NOTABLE_BYTES, process->resident.end.heap_free / 10);

    return text_resident_is_fragmented(process) && class->pinned_bytes >= least
               ? class->pinned_bytes
               : 0;
}

static void print_class(struct page *page, const struct profile_process *process,
                        const struct profile_older *class, uint64_t total)
{
    page_print(page, STYLE_HEADING, "%10s  ", format_size(class->amount.bytes).text);
    page_print(page, STYLE_PLAIN, "%s of %s%s", format_counted(class->amount.blocks, "block").text,
               format_count(class->size).text, " B");
    if (class->type) {
        AUTO_FREE char *type = strlen(class->type) > MAX_TYPE_COLUMNS ? short_name(class->type)
                                                                      : string_copy(class->type);

        page_print(page, STYLE_NAME, "  %s", type);
    }
    page_print(page, STYLE_PLAIN, "  (%s)", format_share(class->amount.bytes, total).text);
    if (notable_pin(process, class))
        page_print(page, STYLE_WARNING, "  pins %s of free heap",
                   format_size(class->pinned_bytes).text);
    page_end_line(page);
    print_class_verdict(page, process, class);
    if (class->resembles) {
        AUTO_FREE char *site =
            folding_describe_site(page->folding, &process->sites.items[class->resembles - 1].stack);

        page_indent(page, DETAIL_COLUMN);
        page_print(page, STYLE_FAINT, "a guess, by their size: they look like the blocks of ");
        page_print(page, STYLE_PLAIN, "%s", site);
        page_end_line(page);
    }
}

struct weighed_class {
    const struct profile_older *class;
    uint64_t weight;
};

static int compare_weights(const void *left, const void *right)
{
    const struct weighed_class *a = left;
    const struct weighed_class *b = right;

    return ORDER(b->weight, a->weight) ?: ORDER(a->class, b->class);
}

static struct amount sum_older(const struct profile_process *process)
{
    struct amount sum = {0};

    VECTOR_FOR_EACH(class, &process->older.classes)
        amount_add(&sum, class->amount);
    return sum;
}

/* The few that fit are chosen also by what they have lost and pin, and then listed by size. */
static void print_classes(struct page *page, const struct profile_process *process, size_t fitting)
{
    VECTOR(struct weighed_class) order = {0};
    uint64_t total = sum_older(process).bytes;
    uint64_t left = total;

    VECTOR_FOR_EACH(class, &process->older.classes)
        vector_push(&order, (struct weighed_class){class, class->amount.bytes +
                                                              notable_pin(process, class) +
                                                              8 * scan_leaked_bytes(&class->scan)});
    if (!order.count)
        return;
    vector_sort(&order, compare_weights);

    size_t limit = MIN(page_limit(page, fitting), order.count);

    for (size_t i = 0; i < limit; i++)
        order.items[i].weight = order.items[i].class->amount.bytes;
    qsort(order.items, limit, sizeof(*order.items), compare_weights);
    for (size_t i = 0; i < limit; i++) {
        print_class(page, process, order.items[i].class, total);
        left -= order.items[i].weight;
    }
    if (order.count > limit) {
        page_print(page, STYLE_FAINT, "%10s  in %s", format_size(left).text,
                   format_counted(order.count - limit, "more class").text);
        page_end_line(page);
    }
    vector_free(&order);
}

static void print_older_heading(struct page *page, const struct profile_process *process,
                                const char *title, const char *when)
{
    struct amount sum = sum_older(process);
    struct scan_figures scan = profile_process_older_scan(process);
    const struct resident *resident =
        process->older.is_of_start ? &process->resident.start : &process->resident.end;
    uint64_t used_bytes = resident->heap - resident->heap_free;

    page_end_line(page);
    page_print(page, STYLE_HEADING, "%s  ", title);
    page_print(page, STYLE_PLAIN, "%s in %s%s%s; ", format_size(sum.bytes).text,
               format_counted(sum.blocks, "block").text, when,
               sum.bytes > used_bytes + used_bytes / 8 ? ", not all of it resident" : "");
    if (process->older.is_scanned)
        page_print(page, scan_leaked_bytes(&scan) ? STYLE_ALARM : STYLE_PLAIN, "%s lost",
                   format_size(scan_leaked_bytes(&scan)).text);
    else
        page_print(page, STYLE_FAINT, "%s",
                   process->facts.scan_asked ? "not scanned"
                   : page->profile->sample_interval
                       ? "`memtrace inspect --scan` tells which are lost"
                       : "--scan tells which are lost");
    if (scan_leaked_bytes(&scan) && process->facts.unread)
        page_print(page, STYLE_WARNING, " (%s may hold some)", process->facts.unread);
    page_end_line(page);
}

void text_older(struct page *page, const struct profile_process *process, size_t fitting)
{
    struct scan_figures scan = profile_process_older_scan(process);

    if (!scan_leaked_bytes(&scan) &&
        sum_older(process).bytes <
            MAX(NOTABLE_BYTES, process->figures.totals[STORAGE_MALLOC].tally.live_bytes / 8))
        return;
    print_older_heading(page, process, "OLDER",
                        process->older.is_of_start ? " at the attach" : " from before the attach");
    print_classes(page, process, fitting);
}

static void print_mappings(struct page *page, const struct resident *resident)
{
    for (size_t i = 0; i < resident->mappings.count && i < page_limit(page, FITTING_PARTS); i++) {
        const struct resident_part *part = &resident->mappings.items[i];

        if (part->bytes < NOTABLE_BYTES && !page->options->top)
            break;
        if (!i) {
            page_end_line(page);
            page_print(page, STYLE_HEADING, "MAPPINGS  ");
            page_print(page, STYLE_PLAIN,
                       "the largest of those that are mapped or shared, by resident bytes");
            page_end_line(page);
        }
        page_print(page, STYLE_HEADING, "%10s  ", format_size(part->bytes).text);
        page_print(page, STYLE_PLACE, "%s", part->name ?: "anonymous");
        page_print(page, STYLE_FAINT, "  at 0x%" PRIx64, part->place);
        page_end_line(page);
    }
}

void text_inspection(struct page *page, const struct profile_process *process)
{
    const struct resident *resident = &process->resident.end;
    AUTO_FREE char *total = words_for_resident_total(process);

    page_print(page, STYLE_HEADING, "RESIDENT  ");
    page_process_name(page, &process->facts);
    page_print(page, STYLE_PLAIN, "%s: %s", resident->is_from_core ? ", from its core" : "", total);
    if (process->figures.pause_ns)
        page_print(page, STYLE_PLAIN, "; paused %s for the scan",
                   format_duration(process->figures.pause_ns).text);
    page_end_line(page);
    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++) {
        AUTO_FREE char *detail = words_for_share_detail(resident, kind);

        page_print(page, STYLE_HEADING, "%10s  ", words_for_share_size(resident, kind).text);
        page_print(page, STYLE_PLAIN, "%s", words_for_share(resident, kind).label);
        if (*detail) {
            page_indent(page, SHARE_DETAIL_COLUMN);
            page_print(page, STYLE_FAINT, "%s", detail);
        }
        page_end_line(page);
    }
    text_warnings(page);
    print_remarks(page, process);
    if (process->older.classes.count) {
        print_older_heading(page, process, "BLOCKS", "");
        print_classes(page, process, FITTING_CLASSES);
    }
    print_mappings(page, resident);
    if (resident->open_files.count) {
        page_end_line(page);
        page_print(page, STYLE_HEADING, "FILES IN MEMORY  ");
        page_print(page, STYLE_PLAIN, "%s of memfd and tmpfs files, resident only where mapped",
                   format_size(resident->open_file_bytes).text);
        page_end_line(page);
        print_open_files(page, resident, FITTING_PARTS);
    }
}
