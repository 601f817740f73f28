#include "report/text_page.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "report/bare_offsets.h"
#include "report/source_line.h"

enum {
    MAX_CALLERS = 8,
    MAX_PATH_COLUMNS = 40,
};

const char *const style_codes[STYLE_COUNT] = {
    [STYLE_PLAIN] = "0", [STYLE_HEADING] = "1", [STYLE_ALARM] = "1;31", [STYLE_WARNING] = "33",
    [STYLE_NAME] = "1",  [STYLE_PLACE] = "36",  [STYLE_FAINT] = "2",
};

void page_print(struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *raw = string_vformat(format, arguments);
    va_end(arguments);

    AUTO_FREE char *text = text_printable(raw);
    if (page->options->colour && style != STYLE_PLAIN)
        fprintf(page->out, "\033[%sm%s\033[0m", style_codes[style], text);
    else
        fputs(text, page->out);
    page->column += text_length(text);
    if (page->options->bare)
        bare_offsets_read(page->options->bare, raw);
}

void page_end_line(struct page *page)
{
    fputc('\n', page->out);
    page->column = 0;
    if (page->options->bare)
        page->options->bare->lines++;
}

void page_indent(struct page *page, size_t column)
{
    for (; page->column < column; page->column++)
        fputc(' ', page->out);
}

size_t page_limit(const struct page *page, size_t fitting)
{
    return page->options->top ? page->options->top : fitting;
}

const char *page_short_path(const struct page *page, const char *path)
{
    const char *here = page->working_folder;

    if (page->options->folding.unfold)
        return path;
    if (here && here[1])
        path = path_below(here, path) ?: path;
    while (strlen(path) > MAX_PATH_COLUMNS && strchr(path + 1, '/'))
        path = strchr(path + 1, '/') + 1;
    return path;
}

void page_frame(struct page *page, const struct profile_stack *stack, size_t depth)
{
    if (depth >= stack->depth) {
        page_print(page, STYLE_WARNING, LABEL_NO_STACK);
        return;
    }

    const struct profile_frame *frame = profile_frame_at(page->profile, stack, depth);
    const char *name = folding_name(page->folding, stack->frames[depth]);
    AUTO_FREE char *place =
        describe_place(frame, frame->file ? page_short_path(page, frame->file) : NULL);
    if (name)
        page_print(page, STYLE_NAME, "%s  ", name);
    page_print(page, STYLE_PLACE, "%s", place);
    if (frame->inlined && page->options->folding.unfold)
        page_print(page, STYLE_FAINT, " (inlined)");
}

void page_source(struct page *page, const struct profile_process *process,
                 const struct profile_frame *frame, size_t column)
{
    size_t room = MAX(page->options->width, column + 40) - column - 2;
    bool is_newer;
    AUTO_FREE char *text = source_line_read(process->facts.files, frame, room, &is_newer);

    if (!text)
        return;
    page_indent(page, column);
    page_print(page, STYLE_FAINT, "| ");
    page_print(page, STYLE_PLAIN, "%s", text);
    if (is_newer)
        page_print(page, STYLE_WARNING, "  [the file is newer than the program]");
    page_end_line(page);
}

void page_callers(struct page *page, const struct profile_stack *stack, size_t depth,
                  const char *introduction)
{
    static const char arrow[] = " <- ";
    frame_indexes callers = folding_callers(page->folding, stack, depth, MAX_CALLERS + 1);

    for (size_t i = 0; i < callers.count; i++) {
        AUTO_FREE char *caller = folding_describe_frame(page->folding, callers.items[i]);
        size_t needed = text_length(caller) + strlen(arrow) + strlen(" ...");

        if (i > 0 && (i == MAX_CALLERS || page->column + needed > page->options->width)) {
            page_print(page, STYLE_FAINT, " ...");
            break;
        }
        page_print(page, STYLE_FAINT, "%s%s", i ? arrow : introduction, caller);
    }
    if (!stack->complete && stack->depth)
        page_print(page, STYLE_WARNING, " " LABEL_STACK_CUT);
    vector_free(&callers);
}

void page_whole_stack(struct page *page, const struct profile_stack *stack, size_t depth,
                      size_t column)
{
    for (; depth < stack->depth; depth++) {
        page_indent(page, column);
        page_frame(page, stack, depth);
        page_end_line(page);
    }
    if (!stack->complete && stack->depth) {
        page_indent(page, column);
        page_print(page, STYLE_WARNING, LABEL_STACK_CUT);
        page_end_line(page);
    }
}

void page_process_name(struct page *page, const struct process_facts *facts)
{
    page_print(page, STYLE_NAME, "%s", facts->comm);
    page_print(page, STYLE_PLAIN, " (pid %u)", facts->pid);
}

void page_ending(struct page *page, const struct process_facts *facts)
{
    page_print(page, STYLE_PLAIN, "%s", words_for_ending(facts).text);
}

struct page page_open(FILE *out, const struct profile *profile, const struct text_options *options)
{
    return (struct page){
        out,        profile, options, folding_create(profile, &options->folding), getcwd(NULL, 0),
        .column = 0};
}

void page_close(struct page *page)
{
    folding_destroy(page->folding);
    free(page->working_folder);
}
