/*
 * valgrind's client requests. Each is a few instructions that do nothing on a real processor, in the
 * middle of the function that makes it.
 */
#pragma once

#include <stdbool.h>

#include "arch/machine_code.h"

/* Whether the code has a request that one of these numbers is stored for. */
bool client_requests_exist(struct machine_code code, const uint32_t *numbers, size_t count);
