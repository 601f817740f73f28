/* The fixed part of an HTML report: the page from src/page/, around the data that it draws. */
#pragma once

#include "analysis/stack_tree.h"
#include "base/json_writer.h"
#include "report/text_page.h"

/* What comes before and after the data. */
void html_page_begin(FILE *out);
void html_page_end(FILE *out);

/* These open and close the data's object. */
struct json_writer *html_data_begin(FILE *out, const char *kind, const char *title);
void html_data_end(struct json_writer *json);

/* Arrays of each node's label and of the distance to its parent. */
void html_put_nodes(struct json_writer *json, const struct stack_tree *tree);
/* The coverage line and the warnings. */
void html_put_coverage(struct json_writer *json, struct page *page);
/* Nothing if the file is not at hand. */
void html_put_source(struct json_writer *json, const struct profile_process *process,
                     const struct profile_frame *frame);
/* Options for text that goes into the page. */
struct text_options html_text_options(const struct text_options *options);
