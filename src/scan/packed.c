#include "scan/packed.h"

/* One lane for each offset at which a pointer could start. */
typedef uint8_t lanes __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

enum {
    TOP_BYTE = 5, /* of an address; the two above it are zero */
    TOP_SHIFT = 8 * TOP_BYTE,
    STRIDE = 4 * sizeof(lanes),
};

static const lanes is_odd = {0, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1};

struct batch {
    uint64_t values[FINDER_BATCH_WORDS];
    uint64_t addresses[FINDER_BATCH_WORDS];
    size_t count;
};

static inline lanes load(const uint8_t *bytes)
{
    lanes loaded;

    memcpy(&loaded, bytes, sizeof(loaded));
    return loaded;
}

static void look_up(const struct block_finder *finder, struct batch *batch, packed_pointers *found)
{
    struct found_pointer pointers[FINDER_BATCH_WORDS];
    size_t count = block_finder_find(finder, batch->values, batch->count, pointers);

    for (const struct found_pointer *each = pointers; each < pointers + count; each++) {
        if (each->edge.kind == POINTER_START)
            vector_push(found,
                        (struct packed_pointer){batch->addresses[each->word], each->edge.target});
    }
    batch->count = 0;
}

/* A block starts at a multiple of eight, above the first 64 KiB, and within the heap's extent. */
static inline halves sift(const uint8_t *at, uint8_t lowest_top, uint8_t top_range)
{
    lanes top = load(at + TOP_BYTE);
    lanes zeros = (load(at) & 7) | load(at + 6) | load(at + 7);

    return (halves)((lanes)((zeros == 0) & (top - lowest_top <= top_range) &
                            ((top | load(at + 3) | load(at + 2)) != 0)) &
                    is_odd);
}

/* A quicker test for a whole stride, by the top byte and the one above it alone. */
static inline bool may_pass(const uint8_t *at, uint8_t lowest_top, uint8_t top_range)
{
    lanes any = {0};

#pragma GCC unroll 4
    for (size_t i = 0; i < STRIDE; i += sizeof(lanes))
        any |=
            (lanes)((load(at + i + TOP_BYTE) - lowest_top <= top_range) & (load(at + i + 6) == 0));
    any &= is_odd;
    return ((halves)any)[0] | ((halves)any)[1];
}

void packed_find(const struct block_finder *finder, uint64_t address, const void *bytes,
                 size_t size, packed_pointers *found)
{
    const uint8_t *start = bytes;
    uint8_t lowest_top = (uint8_t)(finder->lowest >> TOP_SHIFT);
    uint8_t top_range = (uint8_t)((finder->lowest + finder->extent) >> TOP_SHIFT) - lowest_top;
    struct batch batch;

    batch.count = 0;
    for (size_t done = 0; done < size; done += sizeof(lanes)) {
        while (done % STRIDE == 0 && done + STRIDE < size &&
               !may_pass(start + done, lowest_top, top_range))
            done += STRIDE;

        halves passed = sift(start + done, lowest_top, top_range);

        if (!(passed[0] | passed[1]))
            continue;
        if (batch.count > FINDER_BATCH_WORDS - sizeof(lanes))
            look_up(finder, &batch, found);
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t bits = passed[half]; bits; bits &= bits - 1) {
                size_t offset = done + 8 * half + (size_t)__builtin_ctzll(bits) / 8;

                memcpy(&batch.values[batch.count], start + offset, sizeof(uint64_t));
                batch.addresses[batch.count] = address + offset;
                batch.count += offset + sizeof(uint64_t) <= size;
            }
        }
    }
    look_up(finder, &batch, found);
}
