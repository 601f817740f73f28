#include "report/bare_offsets.h"

#include "base/text.h"

static int compare_frames(const void *left, const void *right)
{
    const struct bare_frame *a = left;
    const struct bare_frame *b = right;

    return ORDER(a->offset, b->offset) ?: ORDER(a->index, b->index);
}

struct bare_offsets bare_offsets_start(const struct profile *profile)
{
    struct bare_offsets bare = {.profile = profile};

    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];

        if (!frame->function && frame->module && frame->kind == FRAME_NATIVE)
            vector_push(&bare.frames, (struct bare_frame){frame->offset, i, false});
    }
    vector_sort(&bare.frames, compare_frames);
    return bare;
}

/* `end` is where the module's name ends in the text. */
static void mark(struct bare_offsets *bare, const char *text, size_t end, uint64_t offset)
{
    const struct bare_frame *last = vector_floor(&bare->frames, offset, offset);

    for (size_t i = last ? (size_t)(last - bare->frames.items) + 1 : 0;
         i > 0 && bare->frames.items[i - 1].offset == offset; i--) {
        struct bare_frame *frame = &bare->frames.items[i - 1];
        const char *name = path_basename(bare->profile->frames.items[frame->index].module);
        size_t length = strlen(name);

        if (frame->is_printed || length > end || memcmp(text + end - length, name, length) != 0 ||
            (length < end && text[end - length - 1] != ' '))
            continue;
        frame->is_printed = true;
        vector_push(&bare->printed, frame->index);
    }
}

void bare_offsets_read(struct bare_offsets *bare, const char *text)
{
    for (const char *plus = text; (plus = strstr(plus, "+0x")); plus++)
        mark(bare, text, (size_t)(plus - text), strtoull(plus + 1, NULL, 16));
}

void bare_offsets_free(struct bare_offsets *bare)
{
    vector_free(&bare->frames);
    vector_free(&bare->printed);
}
