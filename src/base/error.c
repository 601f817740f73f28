#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void describe(struct error *error, int cause,
                                                           const char *format, va_list arguments)
{
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    error->kind = ERROR_GENERAL;
    error->cause = cause;
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    describe(error, 0, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_cause(struct error *error, int cause, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    describe(error, cause, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);

    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof(error->message) - length, "%s", cause.message);
    return false;
}
