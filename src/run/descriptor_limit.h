/* Every mapped file and every link takes a descriptor, so tracing needs as many as it can get. */
#pragma once

#include <sys/resource.h>

/* Raises memtrace's own limit as far as it may. Returns the limit as it was. */
struct rlimit descriptor_limit_raise(void);
