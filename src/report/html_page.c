#include "report/html_page.h"

#include "base/embedded.h"
#include "base/version.h"
#include "report/source_line.h"
#include "report/text_coverage.h"
#include "report/text_verdicts.h"

enum {
    TEXT_WIDTH = 160
};

/* The Makefile puts the page together, with a NUL where the data goes. */
EMBED_FILE(html_template, "page.html");

void html_page_begin(FILE *out)
{
    fputs(html_template, out);
}

void html_page_end(FILE *out)
{
    fputs(html_template + strlen(html_template) + 1, out);
}

struct json_writer *html_data_begin(FILE *out, const char *kind)
{
    struct json_writer *json = json_writer_create(out);

    json->in_html = true;
    json_open(json, NULL, '{');
    json_put_string(json, "kind", kind);
    json_put_string(json, "version", MEMTRACE_VERSION);
    return json;
}

void html_data_end(struct json_writer *json)
{
    json_close(json, '}');
    json_finish(json);
    free(json);
}

void html_put_coverage(struct json_writer *json, struct page *page)
{
    string_list warnings = words_for_warnings(page->profile, 20);
    struct text_buffer buffer;

    page->out = text_buffer_open(&buffer);
    if (page->profile->is_inspection)
        page_print(page, STYLE_PLAIN, "one look at the process; no call was traced");
    else
        text_coverage_line(page);

    AUTO_FREE char *line = text_buffer_close(&buffer);
    json_put_string(json, "coverage", line);
    json_put_string(json, "startedAt", page->profile->started_at);
    json_put_strings(json, "warnings", &warnings);
    string_list_free(&warnings);
}

void html_put_source(struct json_writer *json, const struct profile_process *process,
                     const struct profile_frame *frame)
{
    bool is_newer;
    AUTO_FREE char *text = source_line_read(process->facts.files, frame, TEXT_WIDTH, &is_newer);
    AUTO_FREE char *line =
        text ? string_format("%s%s", text, is_newer ? "  [the file is newer than the program]" : "")
             : NULL;

    if (line)
        json_put_string(json, "source", line);
}

char *html_words_for_root(struct page *page, const struct profile_holder *holder)
{
    struct text_buffer buffer;

    page->out = text_buffer_open(&buffer);
    text_root(page, holder);
    page->column = 0;
    return text_buffer_close(&buffer);
}

struct text_options html_text_options(const struct text_options *options)
{
    struct text_options plain = *options;

    plain.colour = false;
    plain.unicode = true;
    plain.width = TEXT_WIDTH;
    return plain;
}
