/* A profile's data for the page. src/page/data.d.ts describes it. */
#pragma once

#include "report/report.h"

profile_writer html_write;
/* Writes only the JSON that the page draws. */
profile_writer html_write_data;
