/*
 * Errors. A function that can fail returns false or NULL and describes the failure in one line:
 * the cause, then the fix. Only cli/ prints it.
 */
#pragma once

#include <stdbool.h>

enum error_kind {
    ERROR_GENERAL,
    ERROR_COMMAND_UNUSABLE,
    ERROR_COMMAND_MISSING,
};

struct error {
    enum error_kind kind;
    char message[1024];
};

/* Both return false, for `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
