#include "object/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"
#include "base/vector.h"

enum {
    /* A short name can expand without bound through back references. */
    MAX_DEMANGLED_BYTES = 16384
};

struct demangled {
    VECTOR(char) text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
    struct demangled *demangled = context;

    if (demangled->text.count + length > MAX_DEMANGLED_BYTES)
        longjmp(demangled->too_long, 1);
    vector_append(&demangled->text, piece, length);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref callback,
                      void *context);

static char *try_demangler(demangler *demangle, const char *symbol)
{
    AUTO_FREE struct demangled *demangled = memory_zeroed(1, sizeof(*demangled));

    if (setjmp(demangled->too_long) == 0 &&
        demangle(symbol, DMGL_PARAMS | DMGL_ANSI, append, demangled)) {
        vector_push(&demangled->text, '\0');
        return demangled->text.items;
    }
    vector_free(&demangled->text);
    return NULL;
}

char *demangle_symbol(const char *symbol)
{
    char *plain = string_copy(symbol);
    char *result = NULL;

    /* Dots are part of Rust's older scheme, so it gets the name first. */
    plain[strcspn(plain, "@")] = '\0';
    if (text_starts_with(plain, "_R") || text_starts_with(plain, "_ZN"))
        result = try_demangler(rust_demangle_callback, plain);
    if (!result && *plain)
        plain[1 + strcspn(plain + 1, ".")] = '\0';
    if (!result && text_starts_with(plain, "_Z"))
        result = try_demangler(cplus_demangle_v3_callback, plain);
    if (!result)
        return plain;
    free(plain);
    return result;
}
