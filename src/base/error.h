/*
 * The one way to report a failure. A function that can fail takes a struct error as its last
 * parameter, returns false or NULL, and describes the failure in one line: the cause, then the fix.
 * It is passed upward until cli/ prints it. What goes on after a failure shows it instead: the
 * daemon in its log, and a run on its screen.
 *
 * Two kinds of function need no struct error, since they have nothing to explain:
 *
 * - A look-up for which "there is none" is an ordinary answer gives false, NULL or an empty list.
 * - A stand-in for a function of libc, such as open, gives what that one does: -1 and errno.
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
    int cause; /* the errno value of the system call that failed, or 0 */
    char message[1024];
};

/* All three return false, for `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool error_set_cause(struct error *error, int cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
