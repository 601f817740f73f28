/* Printing frames, stacks and styled text, for the sections of the text report. */
#pragma once

#include "report/report.h"
#include "report/words.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_ALARM,
    STYLE_WARNING,
    STYLE_NAME,
    STYLE_PLACE,
    STYLE_FAINT,
    STYLE_COUNT,
};

struct page {
    FILE *out;
    const struct profile *profile;
    const struct text_options *options;
    struct folding *folding;
    char *working_folder;
    size_t column;
    /* A section for all processes has had these, so that of each process leaves them out. */
    bool has_listed_lost;
    bool has_listed_findings;
    const char *listed_doubt; /* why a condition is not decided, once that is said; may be NULL */
};

/* The parameters of each style's escape sequence. */
extern const char *const style_codes[STYLE_COUNT];

struct page page_open(FILE *out, const struct profile *profile, const struct text_options *options);
void page_close(struct page *page);

/* Whatever the arguments hold, only text reaches the terminal. Lines end with page_end_line. */
void page_print(struct page *page, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void page_end_line(struct page *page);
void page_indent(struct page *page, size_t column);

/* The user's --top, or else `fitting`. */
size_t page_limit(const struct page *page, size_t fitting);

/* Relative to the working folder where the file lies below it, and else its last parts. */
const char *page_short_path(const struct page *page, const char *path);
/* "function  file:line", or what is known of them. */
void page_frame(struct page *page, const struct profile_stack *stack, size_t depth);
/* A line with the frame's source text, if the file is at hand. */
void page_source(struct page *page, const struct profile_process *process,
                 const struct profile_frame *frame, size_t column);
/* Continues the line with the frame's callers, as far as the width allows. */
void page_callers(struct page *page, const struct profile_stack *stack, size_t depth,
                  const char *introduction);
/* A line for each frame from `depth` on. */
void page_whole_stack(struct page *page, const struct profile_stack *stack, size_t depth,
                      size_t column);

/* "comm (pid N)" */
void page_process_name(struct page *page, const struct process_facts *facts);
void page_ending(struct page *page, const struct process_facts *facts);
