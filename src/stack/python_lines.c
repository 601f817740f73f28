#include "stack/python_lines.h"

#include "wire/python.h"

enum {
    NO_LINE_STEP = -128,

    /* From 3.11 on, each entry's first byte has one of these forms, and its length. */
    STARTS_ENTRY = 0x80,
    FORM_SAME_LINE = 10, /* the next two go on by one and by two lines */
    FORM_WITHOUT_COLUMNS = 13,
    FORM_NO_LINE = 15,
    CONTINUES = 0x40,
    NUMBER_BITS = 6,
    MAX_NUMBER_BITS = 36,
};

/* In 3.9 a pair of bytes says by how much the offset grows until the line changes, and by what. */
static int64_t find_by_starts(const struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;

    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        offset -= lines->table[i];
        if (offset < 0)
            return line;
        line += (int8_t)lines->table[i + 1];
    }
    return lines->size < PYTHON_MAX_TABLE_BYTES ? line : 0;
}

/* In 3.10 a pair has the length of a run of instructions, and the step to that run's line. */
static int64_t find_by_runs(const struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;

    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        int step = (int)(int8_t)lines->table[i + 1];

        line += step == NO_LINE_STEP ? 0 : step;
        offset -= lines->table[i];
        if (offset < 0)
            return step == NO_LINE_STEP ? 0 : line;
    }
    return 0;
}

static int64_t read_step(const struct python_lines *lines, size_t at)
{
    uint64_t number = 0;

    for (int shift = 0; at < lines->size && shift < MAX_NUMBER_BITS; shift += NUMBER_BITS) {
        number |= (uint64_t)(lines->table[at] % CONTINUES) << shift;
        if (!(lines->table[at++] & CONTINUES))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

static int64_t find_by_entries(const struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;

    for (size_t i = 0; i < lines->size; i++) {
        int form = lines->table[i] >> 3 & 15;

        if (!(lines->table[i] & STARTS_ENTRY))
            continue;
        if (form >= FORM_WITHOUT_COLUMNS && form != FORM_NO_LINE)
            line += read_step(lines, i + 1);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        offset -= 2 * (int64_t)((lines->table[i] & 7) + 1);
        if (offset < 0)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_lines_find(const struct python_lines *lines, int64_t offset)
{
    int64_t line = offset < 0           ? lines->first_line
                   : lines->minor == 9  ? find_by_starts(lines, offset)
                   : lines->minor == 10 ? find_by_runs(lines, offset)
                                        : find_by_entries(lines, offset);

    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
