/*
 * valgrind's client requests. Each is a few instructions that do nothing on a real processor, in
 * the middle of the function that makes it. A register then points to its number and its arguments.
 */
#pragma once

#include "arch/machine_code.h"
#include "base/span.h"

struct client_requests {
    span_list places; /* of each, the instructions at which it can be diverted */
    bool has_wanted;  /* one of the given numbers seems to be stored for one of them */
};

/* It searches `text`, and stops after `limit` places. */
struct client_requests client_requests_find(struct machine_code code, struct span text,
                                            size_t limit, const uint32_t *numbers, size_t count);

/* ---- what a port gives for that ---- */

extern const uint8_t client_request_code[];
extern const size_t client_request_size;
/* Whether these instructions seem to use the number. */
bool client_request_has_number(const uint8_t *code, size_t size, uint32_t number);
