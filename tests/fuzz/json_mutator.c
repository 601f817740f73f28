/*
 * Most changes to random bytes break the JSON, and so test only its parser. Three in four of these
 * mutations keep it whole: they put an edge value in a number's place, or take a member away.
 */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);

static size_t replace_number(uint8_t *bytes, size_t size, size_t max_size, size_t start,
                             const char *value)
{
    size_t length = strlen(value);

    while (start < size && !(isdigit(bytes[start]) && strchr(":,[", bytes[start - 1])))
        start++;

    size_t end = start;
    while (end < size && isdigit(bytes[end]))
        end++;
    if (start == end || size - (end - start) + length > max_size)
        return size;
    memmove(bytes + start + length, bytes + end, size - end);
    for (size_t i = 0; i < length; i++)
        bytes[start + i] = (uint8_t)value[i];
    return size - (end - start) + length;
}

/* Readers skip a member whose name they do not know. */
static void rename_member(uint8_t *bytes, size_t size, size_t start)
{
    uint8_t *name_end = memmem(bytes + start, size - start, "\":", 2);

    if (name_end)
        name_end[-1] = '#';
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    static const char *const values[] = {
        "0",
        "1",
        "2",
        "64",
        "4294967295",
        "4294967296",
        "4503599627370496",
        "9007199254740992",
        "9223372036854775808",
        "18446744073709551615",
        "null",
        "-1",
    };
    int choice = rand_r(&seed) % 4;

    if (choice == 0 || size < 2)
        return LLVMFuzzerMutate(bytes, size, max_size);

    size_t start = 1 + (size_t)rand_r(&seed) % (size - 1);
    if (choice > 1)
        return replace_number(bytes, size, max_size, start,
                              values[(size_t)rand_r(&seed) % ARRAY_LENGTH(values)]);
    rename_member(bytes, size, start);
    return size;
}
