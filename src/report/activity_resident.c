#include "report/activity_resident.h"

#include <sys/param.h>

#include "base/text.h"
#include "report/advice.h"
#include "report/brief_words.h"
#include "report/resident_words.h"

enum {
    LABEL_WIDTH = 8,
    FIRST_SHARE_WIDTH = 13,
    SHARE_WIDTH = 11,
    MARK_WIDTH = 2,
};

static uint64_t siteless_bytes(const struct profile_process *process)
{
    return process->figures.unexplained_bytes + process->figures.file_gain_bytes;
}

const struct profile_process *activity_resident_subject(const struct activity *activity,
                                                        uint64_t chosen)
{
    const struct profile_process *best = NULL;

    VECTOR_FOR_EACH(each, &activity->processes) {
        const struct profile_process *process = each->process;

        if (each->id == chosen)
            return process;
        if (!best || (ORDER(siteless_bytes(process), siteless_bytes(best))
                          ?: ORDER(process->figures.rss_bytes, best->figures.rss_bytes)) > 0)
            best = process;
    }
    return best;
}

/* The bytes up to the last space that fits, or up to the end of a word that is too long. */
static size_t fitting_length(const char *text, size_t width)
{
    if (text_length(text) <= width)
        return strlen(text);

    const char *space = memrchr(text, ' ', width + 1);

    return space ? (size_t)(space - text) : strcspn(text, " ");
}

/* Returns the room that is left. The last line that there is room for takes all the rest. */
static size_t print_sentence(struct page *page, enum style style, char mark, const char *text,
                             size_t room)
{
    size_t width = MAX(page->options->width, 2 * MARK_WIDTH) - MARK_WIDTH;

    for (; *text && room; mark = ' ') {
        size_t length =
            room == RESIDENT_UNLIMITED || room == 1 ? strlen(text) : fitting_length(text, width);

        page_print(page, style, "%c %.*s", mark, (int)length, text);
        page_end_line(page);
        text += length + strspn(text + length, " ");
        room -= room != RESIDENT_UNLIMITED;
    }
    return room;
}

static void print_moment(struct page *page, const char *label, const struct resident *resident)
{
    page_print(page, STYLE_FAINT, "%*s", LABEL_WIDTH, label);
    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++) {
        struct resident_share share = words_for_share(resident, kind);

        page_print(page, STYLE_PLAIN, "%*s", kind ? SHARE_WIDTH : FIRST_SHARE_WIDTH,
                   share.is_known ? words_brief(share.bytes, true).text : "?");
    }
    page_end_line(page);
}

static bool has_start(const struct profile_process *process)
{
    return process->resident.start.is_known &&
           process->resident.start.time_ns < process->resident.end.time_ns;
}

static size_t split_lines(const struct profile_process *process)
{
    return process->resident.end.is_known ? 2 + has_start(process) : 0;
}

static void print_split(struct page *page, const struct profile_process *process,
                        bool names_process)
{
    const struct resident *end = &process->resident.end;

    if (names_process)
        page_print(page, STYLE_PLACE, "%*u", LABEL_WIDTH, process->facts.pid);
    else
        page_print(page, STYLE_PLACE, "%*s", LABEL_WIDTH, "resident");
    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++)
        page_print(page, STYLE_FAINT, "%*s", kind ? SHARE_WIDTH : FIRST_SHARE_WIDTH,
                   words_for_share(end, kind).label);
    page_end_line(page);
    if (has_start(process))
        print_moment(page, "start", &process->resident.start);
    print_moment(page, "latest", end);
}

void activity_print_resident(struct page *page, const struct activity *activity, uint64_t chosen,
                             size_t room)
{
    const struct profile_process *process = activity_resident_subject(activity, chosen);

    if (!process)
        return;

    bool is_one_of_several = activity->processes.count > 1;
    string_list growth = words_for_siteless_growth(process, is_one_of_several);
    string_list advice = advice_for(process);
    bool has_split = split_lines(process) && split_lines(process) + growth.count <= room;

    if (has_split) {
        print_split(page, process, is_one_of_several);
        room -= room == RESIDENT_UNLIMITED ? 0 : split_lines(process);
    }
    VECTOR_FOR_EACH(sentence, &growth)
        room = print_sentence(page, STYLE_ALARM, '!', *sentence, MAX(room, 1));
    /* Only the split says which of several processes the advice is for. */
    for (size_t i = 0; i < advice.count && (has_split || !is_one_of_several); i++)
        room = print_sentence(page, STYLE_PLAIN, '>', advice.items[i], room);
    string_list_free(&growth);
    string_list_free(&advice);
}
