#include "inspect/core_command.h"

#include <elf.h>
#include <sys/param.h>

enum {
    MAX_TABLE_BYTES = 256 << 10, /* of the pointers to the arguments and the environment */
    MAX_TEXT_BYTES = 1 << 20,    /* of the strings that they point at */
};

/*
 * A new program's stack holds, from the bottom up: the count of arguments, their addresses and a
 * zero, the environment's addresses, the auxiliary vector, the random bytes, and the strings.
 */
struct stack_top {
    const uint64_t *words; /* these lie below the random bytes */
    size_t count;
    const char *text; /* this begins with them */
    struct span text_span;
};

/* Returns the index of the first argument's address, or 0. */
static size_t find_arguments(const struct stack_top *top)
{
    const uint64_t *words = top->words;
    size_t end = top->count ? top->count - 1 : 0;

    while (end && (words[end - 1] != AT_RANDOM || words[end] != top->text_span.start))
        end--;
    for (size_t first = end ? end - 1 : 0; first; first--) {
        uint64_t count = words[first - 1];

        if (count && count < end - first && !words[first + count] &&
            span_holds(top->text_span, words[first]))
            return first;
    }
    return 0;
}

/* The program may have changed the pointers, even so that they all lead to one long string. */
static string_list copy_arguments(const struct stack_top *top, size_t first)
{
    string_list command = {0};
    size_t bytes = 0;

    for (size_t i = first; first && i < first + top->words[first - 1]; i++) {
        if (!span_holds(top->text_span, top->words[i]) || bytes > MAX_TEXT_BYTES) {
            string_list_free(&command);
            break;
        }
        vector_push(&command, string_copy(top->text + (top->words[i] - top->text_span.start)));
        bytes += strlen(*vector_last(&command));
    }
    return command;
}

static string_list read_from_stack(const struct core_memory *memory)
{
    uint64_t random = memory->core->notes.stack_address;
    const struct core_segment *stack = core_memory_segment_at(memory, random);

    if (!stack)
        return (string_list){0};

    uint64_t table_end = random - random % sizeof(uint64_t);
    size_t table_bytes = MIN(table_end - stack->start, MAX_TABLE_BYTES);
    size_t text_bytes = MIN(stack->end - random, MAX_TEXT_BYTES);
    AUTO_FREE uint64_t *words = memory_zeroed(1, table_bytes + 1);
    AUTO_FREE char *text = memory_zeroed(1, text_bytes + 1);
    struct stack_top top = {
        words, table_bytes / sizeof(*words), text, {random, random + text_bytes}};

    if (!core_memory_read_stored(memory, table_end - table_bytes, words, table_bytes) ||
        !core_memory_read_stored(memory, random, text, text_bytes))
        return (string_list){0};
    return copy_arguments(&top, find_arguments(&top));
}

string_list core_command_read(const struct core_memory *memory)
{
    string_list command = read_from_stack(memory);
    AUTO_FREE char *noted = command.count ? NULL : string_copy(memory->core->notes.arguments);

    for (char *rest = noted; rest;) {
        const char *word = strsep(&rest, " ");

        if (*word)
            vector_push(&command, string_copy(word));
    }
    return command;
}
