/* The page's data on what a program has said through memtrace.h. */
#pragma once

#include "base/json_writer.h"
#include "report/text_page.h"

void html_put_annotations(struct json_writer *json, struct page *page,
                          const struct profile_process *process);
