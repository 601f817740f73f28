#include "object/python_versions.h"

enum {
    TYPE_BASIC_SIZE = 32,
    OLD_ARENA_BYTES = 256 << 10,
    ARENA_BYTES = 1 << 20,
    FIRST_SELF_DESCRIBED = 13,
};

/* clang-format off */

/* These follow from each version's headers. */
static const struct python_version versions[] = {
    {{.finalizing = 16, .thread_id = 176, .thread_frame = 24,
      .frame_previous = 24, .frame_code = 32, .frame_position = 104, .position_bytes = 1,
      .code_first_line = 40, .code_parts = {112, 104, 120},
      .ascii_bytes = 48, .string_bytes = 72}, 176, OLD_ARENA_BYTES},
    {{.finalizing = 16, .thread_id = 176, .thread_frame = 24,
      .frame_previous = 24, .frame_code = 32, .frame_position = 96, .position_bytes = 2,
      .code_first_line = 40, .code_parts = {112, 104, 120},
      .ascii_bytes = 48, .string_bytes = 72}, 176, ARENA_BYTES},
    {{.finalizing = 24, .thread_id = 152, .thread_frame = 56, .has_link = true, .link_frame = 8,
      .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_is_entry = 68,
      .code_first_line = 72, .code_first_traceable = 168,
      .code_parts = {128, 112, 136}, .code_start = 184,
      .ascii_bytes = 48, .string_bytes = 72}, 184, ARENA_BYTES},
    {{.finalizing = 24, .thread_id = 136, .thread_frame = 56, .has_link = true,
      .frame_previous = 8, .frame_position = 56, .frame_owner = 70,
      .code_first_line = 68, .code_first_traceable = 176, .code_version = 92,
      .code_parts = {128, 112, 136}, .code_start = 192,
      .ascii_bytes = 40, .string_bytes = 56}, 192, ARENA_BYTES},
    {{.frame_previous = 8, .frame_position = 56, .frame_owner = 70,
      .code_first_line = 68, .code_first_traceable = 184, .code_version = 92,
      .code_parts = {128, 112, 136}, .code_start = 200,
      .ascii_bytes = 40, .string_bytes = 56}, 200, ARENA_BYTES},
    {{.frame_previous = 8, .frame_position = 56, .frame_owner = 74,
      .code_first_line = 68, .code_first_traceable = 192, .code_version = 92,
      .code_parts = {128, 112, 136}, .code_start = 208,
      .ascii_bytes = 40, .string_bytes = 56}, 208, ARENA_BYTES},
};

/* clang-format on */

_Static_assert(ARRAY_LENGTH(versions) == PYTHON_NEWEST - PYTHON_OLDEST + 1, "one row for each");

/*
 * From 3.13 on, _PyRuntime starts with offsets for debuggers. These are the indexes of some words
 * in that. The first three are the same in each version.
 */
enum {
    DESCRIPTION_WORDS = 49,
    WORD_IS_FREE_THREADED = 2,
    WORD_FINALIZING = 4,
};

static const struct description {
    uint8_t thread; /* its current frame, and then its id */
    uint8_t frame;  /* its caller, code, position, locals and owner */
    uint8_t code;   /* its file, name, qualified name, line table and first line */
} descriptions[] = {{23, 29, 35}, {26, 32, 40}};

/* The offsets in a thread's state can change between releases. The others must be as expected. */
static const char *take_description(struct python_layout *layout, unsigned minor,
                                    const struct object *object, uint64_t runtime)
{
    const struct description *at = &descriptions[minor - FIRST_SELF_DESCRIBED];
    uint64_t words[DESCRIPTION_WORDS];

    if (!object_read(object, runtime, words, sizeof(words)) || memcmp(words, "xdebugpy", 8) != 0)
        return "modified";
    if (words[WORD_IS_FREE_THREADED])
        return "free-threaded";
    layout->finalizing = words[WORD_FINALIZING];
    layout->thread_frame = (uint16_t)words[at->thread];
    layout->thread_id = (uint16_t)words[at->thread + 1];

    const uint64_t *frame = &words[at->frame];
    const uint64_t *code = &words[at->code];
    return frame[0] == layout->frame_previous && frame[1] == layout->frame_code &&
                   frame[2] == layout->frame_position && frame[4] == layout->frame_owner &&
                   code[0] == layout->code_parts[PYTHON_FILE] &&
                   code[2] == layout->code_parts[PYTHON_NAME] &&
                   code[3] == layout->code_parts[PYTHON_LINES] && code[4] == layout->code_first_line
               ? NULL
               : "modified";
}

const char *python_version_read(struct python_version *version, unsigned minor,
                                const struct object *object, uint64_t runtime, uint64_t code_type)
{
    uint64_t code_bytes = 0;

    *version = versions[minor - PYTHON_OLDEST];

    const char *way = minor >= FIRST_SELF_DESCRIBED
                          ? take_description(&version->layout, minor, object, runtime)
                          : NULL;
    object_read(object, code_type + TYPE_BASIC_SIZE, &code_bytes, sizeof(code_bytes));
    return way ?: code_bytes == version->code_bytes ? NULL : "modified";
}
