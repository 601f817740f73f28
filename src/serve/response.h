/* The headers that every answer carries. */
#pragma once

#include <microhttpd.h>

void response_add_headers(struct MHD_Response *response, const char *content_type);
