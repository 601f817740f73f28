#include "stack/python_codes.h"

#include <sys/param.h>

#include "base/text.h"
#include "stack/python_lines.h"

enum {
    /* A walker remembers fewer than this, and describes anew what it has forgotten. */
    MAX_YOUNG_CODES = 1 << 18,
    MAX_YOUNG_BYTES = 128 << 20,
    MAX_SENDERS = 1 << 12,
    RECENT_BITS = 10,
};

struct known_position {
    uint64_t key; /* the position plus one */
    uint64_t frame;
};

struct code {
    uint64_t key; /* or while it is under way, its sender */
    struct python_code head;
    byte_list bytes;
    python_lines lines; /* decoded on first use */
    WORD_MAP(struct known_position) positions;
};

typedef WORD_MAP(struct code) code_table;

struct recent_frame {
    uint64_t bits;
    struct python_call call;
};

struct python_codes {
    struct stack_store *stacks;
    unsigned minor;
    code_table under_way;
    /* A code that is used becomes young again. When too many are young, the old ones go. */
    code_table young;
    code_table old;
    size_t young_bytes;
    struct recent_frame recent[1 << RECENT_BITS];
};

struct python_codes *python_codes_create(struct stack_store *stacks, unsigned minor)
{
    struct python_codes *codes = memory_zeroed(1, sizeof(*codes));

    codes->stacks = stacks;
    codes->minor = minor;
    return codes;
}

static void free_code(struct code *code)
{
    vector_free(&code->bytes);
    vector_free(&code->lines);
    word_map_free(&code->positions);
}

static void free_table(code_table *table)
{
    WORD_MAP_FOR_EACH(code, table)
        free_code(code);
    word_map_free(table);
}

void python_codes_destroy(struct python_codes *codes)
{
    if (!codes)
        return;
    free_table(&codes->under_way);
    free_table(&codes->young);
    free_table(&codes->old);
    free(codes);
}

static size_t size_of(const struct python_code *head)
{
    return (size_t)head->sizes[PYTHON_NAME] + head->sizes[PYTHON_FILE] + head->sizes[PYTHON_LINES];
}

/* Moves a code from another table. None of the young ones may have its key. */
static struct code *make_young(struct python_codes *codes, code_table *from, struct code *code)
{
    struct code moved = *code;

    word_map_remove(from, code);
    if (word_map_count(&codes->young) >= MAX_YOUNG_CODES || codes->young_bytes > MAX_YOUNG_BYTES) {
        free_table(&codes->old);
        codes->old = codes->young;
        codes->young = (code_table){0};
        codes->young_bytes = 0;
        memset(codes->recent, 0, sizeof(codes->recent));
    }
    codes->young_bytes += moved.bytes.count;
    moved.key = moved.head.key;
    code = word_map_obtain(&codes->young, moved.key);
    *code = moved;
    return code;
}

static void remove_code(struct python_codes *codes, code_table *table, uint64_t key)
{
    struct code *code = word_map_find(table, key);

    if (!code)
        return;
    free_code(code);
    word_map_remove(table, code);
    memset(codes->recent, 0, sizeof(codes->recent));
}

void python_codes_continue(struct python_codes *codes, uint64_t sender, const void *bytes,
                           size_t size)
{
    struct code *code = word_map_find(&codes->under_way, sender);

    if (!code)
        return;
    vector_append(&code->bytes, bytes, MIN(size, size_of(&code->head) - code->bytes.count));
    if (code->bytes.count < size_of(&code->head))
        return;
    remove_code(codes, &codes->young, code->head.key);
    remove_code(codes, &codes->old, code->head.key);
    make_young(codes, &codes->under_way, code);
}

void python_codes_begin(struct python_codes *codes, uint64_t sender, const struct python_code *head)
{
    /* Only the descriptions that were broken off pile up. */
    if (word_map_count(&codes->under_way) >= MAX_SENDERS)
        free_table(&codes->under_way);
    remove_code(codes, &codes->under_way, sender);
    if (head->key <= PYTHON_UNREAD_CODE || head->sizes[PYTHON_NAME] > PYTHON_MAX_NAME_BYTES ||
        head->sizes[PYTHON_FILE] > PYTHON_MAX_NAME_BYTES ||
        head->sizes[PYTHON_LINES] > PYTHON_MAX_TABLE_BYTES)
        return;
    word_map_obtain(&codes->under_way, sender)->head = *head;
    python_codes_continue(codes, sender, "", 0);
}

/* Python keeps a byte of a path that is not UTF-8 as one of 128 surrogates. */
static char *decode_string(const uint8_t *bytes, size_t size, size_t width)
{
    enum {
        ESCAPED_BYTES = 0xdc00
    };
    VECTOR(char) text = {0};

    for (size_t at = 0; width && width <= sizeof(uint32_t) && at + width <= size; at += width) {
        uint32_t character = 0;
        char encoded[TEXT_MAX_CHARACTER_BYTES];

        memcpy(&character, bytes + at, width);
        if (character >> 7 == (ESCAPED_BYTES >> 7) + 1)
            vector_push(&text, (char)character);
        else
            vector_append(&text, encoded, text_encode(character, encoded));
    }
    if (text.count)
        vector_push(&text, '\0');
    return text.items;
}

static uint32_t find_line(const struct python_codes *codes, struct code *code, int64_t offset)
{
    const uint32_t size = code->head.sizes[PYTHON_LINES];

    if (offset < 0)
        return code->head.first_line;
    if (!code->lines.count)
        code->lines = python_lines_decode(codes->minor, code->head.first_line,
                                          code->bytes.items + code->bytes.count - size, size);

    const struct python_line *found = vector_floor(&code->lines, start, offset);
    return found ? found->line : 0;
}

/* As in a traceback, a frame that is still being set up is left out. */
static uint32_t name_frame(struct python_codes *codes, struct code *code, uint32_t position)
{
    const struct python_code *head = &code->head;
    int64_t offset = (int64_t)position - PYTHON_POSITION_BIAS;

    if (codes->minor >= 11 && offset < 2 * (int64_t)head->first_traceable)
        return 0;

    AUTO_FREE char *function =
        decode_string(code->bytes.items, head->sizes[PYTHON_NAME], head->widths[PYTHON_NAME]);
    AUTO_FREE char *path = decode_string(code->bytes.items + head->sizes[PYTHON_NAME],
                                         head->sizes[PYTHON_FILE], head->widths[PYTHON_FILE]);
    uint32_t line = position == PYTHON_NO_POSITION ? 0 : find_line(codes, code, offset);
    return stack_store_python_frame(codes->stacks, (struct frame_name){function, path, line});
}

static struct code *find_code(struct python_codes *codes, uint64_t key)
{
    struct code *code = word_map_find(&codes->young, key);

    if (code)
        return code;
    code = word_map_find(&codes->old, key);
    return code ? make_young(codes, &codes->old, code) : NULL;
}

struct python_call python_codes_resolve(struct python_codes *codes, union python_frame frame)
{
    struct recent_frame *recent =
        &codes->recent[frame.bits * 0x9e3779b97f4a7c15ULL >> (64 - RECENT_BITS)];

    if (recent->bits == frame.bits)
        return recent->call;
    if (frame.key == PYTHON_NO_CODE)
        return (struct python_call){0, frame.is_entry};

    struct code *code = find_code(codes, frame.key);
    if (!code)
        return (struct python_call){stack_store_python_frame(codes->stacks, (struct frame_name){0}),
                                    frame.is_entry};

    struct known_position *known = word_map_find(&code->positions, (uint64_t)frame.position + 1);
    if (!known) {
        known = word_map_obtain(&code->positions, (uint64_t)frame.position + 1);
        known->frame = name_frame(codes, code, frame.position);
    }
    *recent = (struct recent_frame){frame.bits, {(uint32_t)known->frame, frame.is_entry}};
    return recent->call;
}
