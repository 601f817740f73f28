/* What a file has to say to LeakSanitizer or to valgrind. */
#pragma once

#include "arch/data_references.h"
#include "object/definitions.h"
#include "object/elf_file.h"

/* The functions that the gate can stand in for, in the order of its hooks. */
enum leak_request {
    REQUEST_IGNORE,
    REQUEST_DISABLE,
    REQUEST_ENABLE,
    REQUEST_COUNT,
};

enum {
    MAX_CLIENT_REQUESTS = 200 /* that are diverted in one file */
};

struct request_slot {
    uint64_t address;
    enum leak_request request;
    enum slot_use use;
};

struct leak_requests {
    VECTOR(struct request_slot) slots; /* which the loader leaves empty without a sanitizer */
    bool imports_others;               /* of a sanitizer's functions */
    bool loads_libraries;
    bool has_own_stand_in; /* for one of the three */

    bool has_suppressions;
    struct data_reference suppressions; /* their text, or all zeros if that is not known */

    /* Its requests to valgrind, if some of them tell of an allocator of its own. */
    span_list client_requests;
};

void leak_requests_want(struct definitions *definitions);
void leak_requests_read(struct leak_requests *requests, const struct object *object,
                        const struct definitions *definitions);
void leak_requests_free(struct leak_requests *requests);
