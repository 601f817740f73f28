/* The fixed part of an HTML report: the page from src/page/, around the data that it draws. */
#pragma once

#include "base/json_writer.h"
#include "report/text_page.h"

/* What comes before and after the data. */
void html_page_begin(FILE *out);
void html_page_end(FILE *out);

/* These open and close the data's object. */
struct json_writer *html_data_begin(FILE *out, const char *kind);
void html_data_end(struct json_writer *json);

/* The coverage line and the warnings. */
void html_put_coverage(struct json_writer *json, struct page *page);
/* Nothing if the file is not at hand. */
void html_put_source(struct json_writer *json, const struct profile_process *process,
                     const struct profile_frame *frame);
/* "held by the global cache", or the like. The caller frees it. */
char *html_words_for_root(struct page *page, const struct profile_holder *holder);
/* Options for text that goes into the page. */
struct text_options html_text_options(const struct text_options *options);
