/* Checks a request, and chooses its answer. No route changes anything in memtrace. */
#pragma once

#include "serve/pages.h"
#include "serve/subscribers.h"

struct routes {
    const char *token; /* With NULL, anyone who can connect is served. */
    struct pages *pages;
    struct subscribers *subscribers;
    bool is_halted; /* Only a connection from before then can still bring a request. */
};

enum MHD_Result routes_answer(const struct routes *routes, struct MHD_Connection *connection,
                              const char *method, const char *path);
