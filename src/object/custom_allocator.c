/* Reads --allocator. */
#include "arch/arch.h"
#include "base/units.h"
#include "object/allocators.h"

enum {
    MAX_POSITION = 6,
    REQUIRED_ROLES = 2,
    MAX_FUNCTIONS = 64,
};

_Static_assert((int)MAX_POSITION <= (int)ARCH_ARGUMENT_REGISTERS,
               "BPF reads arguments only from registers");

#define NONE WIRE_NO_ARGUMENT

static const struct allocator_function roles[] = {
    {"malloc", {WIRE_ALLOCATE, NONE, 0, NONE}},
    {"free", {WIRE_RELEASE, 0, NONE, NONE}},
    {"calloc", {WIRE_ALLOCATE, NONE, 1, 0}},
    {"realloc", {WIRE_REALLOCATE, 0, 1, NONE}},
    {"memalign", {WIRE_ALLOCATE, NONE, 1, NONE}},
    {"posix_memalign", {WIRE_ALLOCATE_OUT, 0, 2, NONE}},
};

/*
 * `text` has a position, counted from 1, for each of the block, the count and the size, in that
 * order. It leaves out those that the role does not take.
 */
static bool parse_positions(char *text, struct signature *signature)
{
    uint8_t *arguments[] = {&signature->pointer, &signature->count, &signature->size};

    for (size_t i = 0; i < ARRAY_LENGTH(arguments); i++) {
        uint64_t position;

        if (*arguments[i] == NONE)
            continue;
        if (!text || !parse_count(strsep(&text, ":"), MAX_POSITION, &position) || !position)
            return false;
        *arguments[i] = (uint8_t)(position - 1);
    }
    return !text;
}

static bool parse_function(struct custom_allocator *custom, char *text, struct error *error)
{
    const char *role = strsep(&text, "=");
    const char *symbol = strsep(&text, ":");

    for (size_t i = 0; symbol && *symbol && i < ARRAY_LENGTH(roles); i++) {
        struct signature signature = roles[i].signature;

        if (strcmp(role, roles[i].symbol) != 0)
            continue;
        if (text && !parse_positions(text, &signature))
            return error_set(error,
                             "bad argument positions for %s; give one from 1 to 6 for each of the "
                             "block, count and size that %s takes, as in realloc=NAME:2:3",
                             symbol, role);
        vector_push(&custom->functions,
                    (struct custom_function){{string_copy(symbol), signature}, false});
        return true;
    }
    return error_set(error,
                     "cannot understand '%s'; write ROLE=FUNCTION, where ROLE is malloc, calloc, "
                     "realloc, free, memalign or posix_memalign",
                     role);
}

bool custom_allocator_parse(struct custom_allocator *custom, const char *text, struct error *error)
{
    AUTO_FREE char *copy = string_copy(text);
    bool is_prefix = *text && !strpbrk(text, "=,: ");

    for (size_t i = 0; is_prefix && i < ARRAY_LENGTH(roles); i++)
        vector_push(&custom->functions,
                    (struct custom_function){
                        {string_format("%s%s", text, roles[i].symbol), roles[i].signature},
                        i >= REQUIRED_ROLES});
    for (char *rest = copy; !is_prefix && rest;) {
        rest += strspn(rest, " ");
        if (!parse_function(custom, strsep(&rest, ","), error))
            return false;
    }
    return custom->functions.count <= MAX_FUNCTIONS ||
           error_set(error, "too many functions; name at most %d", MAX_FUNCTIONS);
}

void custom_allocator_free(struct custom_allocator *custom)
{
    VECTOR_FOR_EACH(each, &custom->functions)
        free((char *)each->function.symbol);
    vector_free(&custom->functions);
}
