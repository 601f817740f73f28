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

struct decoding {
    const uint8_t *table;
    size_t size;
    int64_t line;
    uint32_t offset;
    python_lines lines;
};

static void add_run(struct decoding *decoding, uint32_t bytes, bool has_line)
{
    uint32_t line = has_line && decoding->line > 0 && decoding->line <= INT32_MAX
                        ? (uint32_t)decoding->line
                        : 0;

    if (bytes && (!decoding->lines.count || vector_last(&decoding->lines)->line != line))
        vector_push(&decoding->lines, (struct python_line){decoding->offset, line});
    decoding->offset += bytes;
}

/* In 3.9 a pair of bytes has the length of a run, and the step from its line to the next. */
static void decode_starts(struct decoding *decoding)
{
    for (size_t i = 0; i + 1 < decoding->size; i += 2) {
        add_run(decoding, decoding->table[i], true);
        decoding->line += (int8_t)decoding->table[i + 1];
    }
    if (decoding->size < PYTHON_MAX_TABLE_BYTES)
        add_run(decoding, PYTHON_NO_POSITION, true);
}

/* In 3.10 the step leads to the run's own line. */
static void decode_runs(struct decoding *decoding)
{
    for (size_t i = 0; i + 1 < decoding->size; i += 2) {
        int step = (int)(int8_t)decoding->table[i + 1];

        decoding->line += step == NO_LINE_STEP ? 0 : step;
        add_run(decoding, decoding->table[i], step != NO_LINE_STEP);
    }
}

static int64_t read_step(const struct decoding *decoding, size_t at)
{
    uint64_t number = 0;

    for (int shift = 0; at < decoding->size && shift < MAX_NUMBER_BITS; shift += NUMBER_BITS) {
        number |= (uint64_t)(decoding->table[at] % CONTINUES) << shift;
        if (!(decoding->table[at++] & CONTINUES))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* The last entry of a table that was cut may lack a part of its step. */
static void decode_entries(struct decoding *decoding)
{
    size_t end = decoding->size;

    if (end >= PYTHON_MAX_TABLE_BYTES)
        end -= MAX_NUMBER_BITS / NUMBER_BITS;
    for (size_t i = 0; i < end; i++) {
        int form = decoding->table[i] >> 3 & 15;

        if (!(decoding->table[i] & STARTS_ENTRY))
            continue;
        if (form >= FORM_WITHOUT_COLUMNS && form != FORM_NO_LINE)
            decoding->line += read_step(decoding, i + 1);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            decoding->line += form - FORM_SAME_LINE;
        add_run(decoding, 2 * ((decoding->table[i] & 7) + 1), form != FORM_NO_LINE);
    }
}

python_lines python_lines_decode(unsigned minor, uint32_t first_line, const uint8_t *table,
                                 size_t size)
{
    struct decoding decoding = {table, size, .line = first_line};

    if (minor == 9)
        decode_starts(&decoding);
    else if (minor == 10)
        decode_runs(&decoding);
    else
        decode_entries(&decoding);
    add_run(&decoding, 1, false);
    return decoding.lines;
}
