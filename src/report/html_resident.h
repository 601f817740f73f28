/* The page's data on resident memory. src/page/resident.js draws it. */
#pragma once

#include "base/json_writer.h"
#include "report/text_page.h"

/* The split, the advice and the older blocks, as members of a process. */
void html_put_resident(struct json_writer *json, struct page *page,
                       const struct profile_process *process);
/* What a look has found out about a place, as members of that. */
void html_put_residence(struct json_writer *json, const struct site_group *group);
