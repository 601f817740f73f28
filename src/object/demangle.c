#include "object/demangle.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat's place for it */
#endif

#include <stdlib.h>
#include <string.h>

#include "base/budget.h"
#include "base/memory.h"
#include "base/text.h"
#include "object/bounded_call.h"

enum {
    MAX_MANGLED_BYTES = 65536,
    /* A short name can expand without bound through back references. */
    MAX_DEMANGLED_BYTES = 16384,
    MAX_EXPANDED_BYTES = 2 << 20, /* with what abbreviating leaves out */
    KEPT_DEPTH = 1,               /* of the template arguments in an abbreviated name */

    STACK_PER_CHARACTER = 512,
    STACK_PER_SCOPE_AND_TEMPLATE = 64,
    STACK_FOR_PRINTING = 1 << 20, /* libiberty always limits the depth of that */
    MAX_BORROWED_STACK = 512 << 10,
    MAX_STACK = 96 << 20,
};

typedef int demangler(const char *symbol, int options, demangle_callbackref callback,
                      void *context);

struct attempt {
    demangler *demangle;
    int options;
    const char *symbol;
    bool abbreviates;

    bool is_valid;
    bool is_too_long;
    size_t expanded;
    int depth;
    char previous;
    size_t length;
    char text[MAX_DEMANGLED_BYTES];
};

static void keep(struct attempt *attempt, const char *piece, size_t length)
{
    if (length >= sizeof(attempt->text) - attempt->length) {
        attempt->is_too_long = true;
        bounded_call_give_up();
    }
    memcpy(attempt->text + attempt->length, piece, length);
    attempt->length += length;
}

/* Writes the template arguments of template arguments as <...>. */
static void keep_abbreviated(struct attempt *attempt, char character)
{
    attempt->depth -= character == '>' && attempt->previous != '-';
    if (attempt->depth < 0 || ++attempt->expanded > MAX_EXPANDED_BYTES)
        bounded_call_give_up();
    if (attempt->depth <= KEPT_DEPTH)
        keep(attempt, &character, 1);
    if (character == '<' && attempt->depth++ == KEPT_DEPTH)
        keep(attempt, "...", 3);
    attempt->previous = character;
}

static void append(const char *piece, size_t length, void *context)
{
    struct attempt *attempt = context;

    bounded_call_check();
    if (!attempt->abbreviates)
        keep(attempt, piece, length);
    for (size_t i = 0; attempt->abbreviates && i < length; i++)
        keep_abbreviated(attempt, piece[i]);
}

/* An operator such as < leaves the brackets unpaired, and the abbreviation is then of no use. */
static void run_attempt(void *context)
{
    struct attempt *attempt = context;

    attempt->is_valid =
        attempt->demangle(attempt->symbol, attempt->options, append, attempt) && !attempt->depth;
}

/*
 * libiberty keeps everything on the stack: its tables for each character, a call for each level of
 * nesting, and a list of templates for each reference to a template's parameter. These counts can
 * only be too high, as they include letters of identifiers.
 */
static size_t stack_needed(const char *symbol)
{
    size_t templates = 0;
    size_t references = 0;
    size_t length = 0;

    for (; symbol[length]; length++) {
        char next = symbol[length + 1];

        templates += symbol[length] == 'I';
        references +=
            (symbol[length] == 'R' || symbol[length] == 'O') && (next == 'T' || next == 'S');
    }
    return length * STACK_PER_CHARACTER + templates * references * STACK_PER_SCOPE_AND_TEMPLATE;
}

static char *try_demangler(demangler *demangle, int options, const char *symbol, size_t stack)
{
    stack = stack <= MAX_BORROWED_STACK ? 0 : stack + STACK_FOR_PRINTING;
    if (stack > MAX_STACK || (stack && !budget_can_afford(stack)))
        return NULL;

    for (int abbreviates = false; abbreviates <= true; abbreviates++) {
        struct attempt attempt = {.demangle = demangle,
                                  .options = DMGL_PARAMS | DMGL_ANSI | options,
                                  .symbol = symbol,
                                  .abbreviates = abbreviates};

        if (bounded_call(run_attempt, &attempt, stack) && attempt.is_valid)
            return string_copy(attempt.text);
        if (!attempt.is_too_long)
            break;
    }
    return NULL;
}

char *demangle_symbol(const char *symbol)
{
    char *plain = string_copy(symbol);
    char *result = NULL;

    plain[strcspn(plain, "@")] = '\0';
    if (strlen(plain) > MAX_MANGLED_BYTES)
        return plain;
    /*
     * Dots are part of Rust's older scheme, so it gets the name first. Its limit on recursion
     * stays, since a back reference can lead to itself. For C++ that limit is one on the length.
     */
    if (text_starts_with(plain, "_R") || text_starts_with(plain, "_ZN"))
        result = try_demangler(rust_demangle_callback, 0, plain, 0);
    if (!result && *plain)
        plain[1 + strcspn(plain + 1, ".")] = '\0';
    if (!result && text_starts_with(plain, "_Z"))
        result = try_demangler(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, plain,
                               stack_needed(plain));
    if (!result)
        return plain;
    free(plain);
    return result;
}
