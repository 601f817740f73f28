#include "report/activity_header.h"

#include <inttypes.h>
#include <sys/param.h>

#include "report/brief_words.h"

static struct formatted format_overhead(double share)
{
    struct formatted text = {"<1%"};

    if (share >= 0.01)
        snprintf(text.text, sizeof(text.text), "%.0f%%", share * 100);
    return text;
}

static void print_figure(struct page *page, const char *label, enum style style, const char *figure)
{
    page_print(page, STYLE_PLACE, "%s%s ", page->column ? "  " : "", label);
    page_print(page, style, "%s", figure);
}

static void print_annotated(struct page *page, const struct activity *activity)
{
    const struct tick_totals *ticks = &activity->ticks;

    if (activity->object_bytes)
        print_figure(page, OBJECTS_POOL, STYLE_HEADING,
                     words_brief(activity->object_bytes, true).text);
    for (size_t storage = STORAGE_POOLED; storage < STORAGE_COUNT; storage++) {
        uint64_t bytes = activity->sum.totals[storage].tally.live_bytes;

        bytes -= storage == STORAGE_POOLED ? MIN(bytes, activity->object_bytes) : 0;
        if (bytes)
            print_figure(page, storage_names[storage], STYLE_HEADING,
                         words_brief(bytes, true).text);
    }
    if (ticks->ended)
        print_figure(page, "frames", STYLE_HEADING, words_brief(ticks->ended, false).text);
    if (ticks->worst) {
        print_figure(page, "worst", STYLE_HEADING,
                     format_counted(ticks->worst_allocations, "allocation").text);
        page_print(page, STYLE_FAINT, " in frame %" PRIu64, ticks->worst);
    }
    if (page->column)
        page_end_line(page);
}

static bool has_shared(const struct activity *activity)
{
    return activity->sum.totals[STORAGE_SHARED].peak_bytes > 0;
}

static struct formatted format_resident(uint64_t bytes)
{
    return bytes ? words_brief(bytes, true) : (struct formatted){"?"};
}

void activity_print_header(struct page *page, const struct activity *activity)
{
    /* The figure of shared mappings takes its room from the sparkline. */
    size_t skipped = has_shared(activity) ? ACTIVITY_SAMPLES / 2 : 0;
    AUTO_FREE char *spark = words_for_sparkline(activity->heap_samples + skipped,
                                                ACTIVITY_SAMPLES - skipped, page->options->unicode);
    uint64_t now_ns = activity->profile->duration_ns;

    print_figure(page, "heap", STYLE_HEADING,
                 words_brief(activity->sum.totals[STORAGE_MALLOC].tally.live_bytes, true).text);
    page_print(page, STYLE_WARNING, " %s", spark);
    print_figure(page, "peak", STYLE_HEADING,
                 words_brief(activity->profile->peak_bytes, true).text);
    print_figure(page, "mapped", STYLE_HEADING,
                 words_brief(activity->sum.totals[STORAGE_MAPPED].tally.live_bytes, true).text);
    if (has_shared(activity))
        print_figure(page, "shared", STYLE_HEADING,
                     words_brief(activity->sum.totals[STORAGE_SHARED].tally.live_bytes, true).text);
    print_figure(page, "resident", STYLE_HEADING, format_resident(activity->sum.rss_bytes).text);
    page_end_line(page);
    print_figure(page, "alloc/s", STYLE_HEADING,
                 words_brief(activity->allocations_per_second, false).text);
    print_figure(page, "dropped", activity->dropped_events ? STYLE_ALARM : STYLE_HEADING,
                 words_brief(activity->dropped_events, false).text);
    if (activity->profile->skipped.count)
        print_figure(page, "skipped", STYLE_HEADING,
                     words_brief(activity->profile->skipped.count, false).text);
    if (activity->findings)
        print_figure(page, "findings", STYLE_ALARM, words_brief(activity->findings, false).text);
    if (activity->scan_ns) {
        print_figure(page, "lost", activity->lost_bytes ? STYLE_ALARM : STYLE_HEADING,
                     words_brief(activity->lost_bytes, true).text);
        page_print(page, STYLE_FAINT, " %s ago", format_duration(now_ns - activity->scan_ns).text);
    }
    print_figure(page, "est. overhead", STYLE_HEADING, format_overhead(activity->overhead).text);
    /* The estimate has only the traps, so it would understate a slowdown of a few percent. */
    if (activity->overhead >= 0.01 && activity->cpu_ns &&
        activity->overhead_ns >= activity->cpu_ns / 20)
        page_print(page, STYLE_WARNING, " (%s)",
                   format_slowdown(activity->overhead_ns, activity->cpu_ns).text);
    page_end_line(page);
    print_annotated(page, activity);
}

static struct formatted format_live(const struct profile_process *process, enum storage storage)
{
    uint64_t bytes = process->figures.totals[storage].tally.live_bytes;

    return bytes || process->facts.allocators.count ? words_brief(bytes, true)
                                                    : (struct formatted){"?"};
}

static struct formatted format_resident_change(const struct activity_process *each)
{
    if (!each->knows_resident_change)
        return (struct formatted){"?"};
    return each->resident_change ? words_brief_change(each->resident_change, "")
                                 : words_brief(0, true);
}

static void print_process(struct page *page, const struct activity *activity,
                          const struct activity_process *each, bool is_chosen)
{
    const struct profile_process *process = each->process;
    enum style style = is_chosen ? STYLE_HEADING : STYLE_PLAIN;

    page_print(page, style, "%c%7u %6s %6s", is_chosen ? '>' : ' ', process->facts.pid,
               format_live(process, STORAGE_MALLOC).text,
               format_live(process, STORAGE_MAPPED).text);
    if (has_shared(activity))
        page_print(page, style, " %6s", format_live(process, STORAGE_SHARED).text);
    page_print(page, style, " %8s %6s %7s %8s  ", format_resident(process->figures.rss_bytes).text,
               format_resident_change(each).text,
               process->facts.allocators.count
                   ? words_brief(each->movement.allocations_per_second, false).text
                   : "?",
               format_overhead(each->overhead).text);
    page_print(page, STYLE_NAME, "%s", process->facts.comm);
    if (process_owner(&process->facts))
        page_print(page, STYLE_PLACE, " [%s]", process_owner(&process->facts));
    if (!process_is_traced(&process->facts))
        page_print(page, STYLE_WARNING, ", %s", words_for_ending(&process->facts).text);
    for (size_t i = 1; i < process->facts.command.count && page->column < page->options->width; i++)
        page_print(page, STYLE_FAINT, " %.*s", (int)(page->options->width - page->column - 1),
                   process->facts.command.items[i]);
    page_end_line(page);
}

/* The chosen process takes the last line if it is further down. */
void activity_print_processes(struct page *page, const struct activity *activity, size_t limit,
                              uint64_t chosen)
{
    size_t count = activity->processes.count;
    size_t last = limit - 1;

    for (size_t i = limit; i < count; i++)
        last = activity->processes.items[i].id == chosen ? i : last;
    page_print(page, STYLE_FAINT, "%8s %6s %6s%s %8s %6s %7s %8s  COMMAND", "PID", "HEAP", "MAPPED",
               has_shared(activity) ? " SHARED" : "", "RESIDENT", "CHANGE", "ALLOC/s", "OVERHEAD");
    if (count > limit)
        page_print(page, STYLE_FAINT, " (%zu of %s)", limit, format_count(count).text);
    page_end_line(page);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct activity_process *each = &activity->processes.items[i + 1 < limit ? i : last];

        print_process(page, activity, each, each->id == chosen);
    }
}
