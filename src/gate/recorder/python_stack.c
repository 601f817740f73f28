#include "gate/recorder/python_stack.h"

enum {
    CODE_WAYS = 4,
    /* An entry of the table of codes is an address, and below it the number of its description. */
    NUMBER_BITS = 15,
    NUMBER_MASK = (1 << NUMBER_BITS) - 1,
    KEY_OF_GATE = 1 << (PYTHON_CODE_SLOT_BITS + NUMBER_BITS),
    ERA_SHIFT = 36, /* in an entry of the known pages */
    MIN_PIECE_WORDS = 16,
    NEAR_FRAMES = 6, /* so many may have returned since the last walk, or it is done in full */
};

/*
 * The interpreter's pointers are sound wherever it asks for memory, or calls code that does. In
 * case one is not, no page is read until the kernel has said in this era that it is there.
 */
ALWAYS_INLINE bool can_read(const struct room *room, uint64_t address)
{
    uint64_t page = address / ARCH_MIN_PAGE_BYTES;
    uint64_t *known = &python_state.known_pages[page % PYTHON_KNOWN_PAGES];
    uint64_t entry = page + 1 + ((uint64_t)LOAD(python_state.era) << ERA_SHIFT);

    if (SELDOM(LOAD(*known) != entry || address >> ARCH_ADDRESS_BITS)) {
        if (!system_can_read(room, address))
            return false;
        STORE(*known, entry);
    }
    return true;
}

ALWAYS_INLINE __u64 read_known_word(void *room __attribute__((unused)), __u64 address)
{
    return *(const volatile uint64_t *)(address & ~UINT64_C(7));
}

ALWAYS_INLINE __u64 read_word(void *room, __u64 address)
{
    return can_read(room, address) ? read_known_word(room, address) : 0;
}

/* In each version, the first of these three members that it has is the last that is read. */
ALWAYS_INLINE bool can_read_frame(const struct room *room, const struct python_layout *layout,
                                  uint64_t frame)
{
    uint64_t last = frame + (layout->frame_owner ?: layout->frame_is_entry ?: layout->frame_position);

    return frame % 8 == 0 && can_read(room, frame) &&
           (USUALLY((frame ^ last) < ARCH_MIN_PAGE_BYTES) || can_read(room, last));
}

static __u64 read_word_slowly(void *room, __u64 address)
{
    return read_word(room, address);
}

/* Each memtrace must hear of a code anew, so entries of another epoch match no address. */
ALWAYS_INLINE uint64_t entry_of(uint64_t code, uint32_t epoch)
{
    return (code / 8 ^ epoch * 0x9e3779b97f4a7c15ULL) << NUMBER_BITS;
}

ALWAYS_INLINE uint32_t first_slot_of(uint64_t code)
{
    return (uint32_t)(code * 0x9e3779b97f4a7c15ULL >> (64 - PYTHON_CODE_SLOT_BITS)) & -CODE_WAYS;
}

ALWAYS_INLINE uint64_t key_of(uint32_t slot, uint64_t entry)
{
    return KEY_OF_GATE | slot << NUMBER_BITS | (entry & NUMBER_MASK);
}

static void begin_era(void)
{
    __atomic_add_fetch(&python_state.era, 1, __ATOMIC_RELAXED);
}

void python_stack_forget_code(uint64_t code)
{
    uint64_t *ways = &python_state.codes[first_slot_of(code)];
    uint64_t wanted = entry_of(code, LOAD(recorder_epoch));

    for (size_t way = 0; way < CODE_WAYS; way++) {
        if ((LOAD(ways[way]) ^ wanted) <= NUMBER_MASK)
            STORE(ways[way], 0);
    }
    begin_era();
}

static bool send_bytes(struct lane *lane, uint64_t address, uint64_t size)
{
    while (size) {
        struct record *place = writer_find_room(lane, MIN_PIECE_WORDS);
        uint64_t room = place ? 8 * (uint64_t)(CHUNK_WORDS - RECORD_WORDS - lane->filled) : 0;
        uint64_t piece = size < room ? size : room;

        if (!place || system_copy(lane->room, place + 1, address, piece, false) != piece)
            return false;
        writer_send_part(lane, place,
                         (struct record){.type = RECORD_PYTHON_PIECE,
                                         .size = piece,
                                         .words = (uint16_t)((piece + 7) / 8)});
        address += piece;
        size -= piece;
    }
    return true;
}

/* Another thread uses the key only once the whole description is in the buffer. */
COLD static uint64_t describe(struct lane *lane, uint64_t address)
{
    uint64_t number = __atomic_add_fetch(&python_state.descriptions, 1, __ATOMIC_RELAXED);
    uint32_t first = first_slot_of(address);
    uint32_t slot = first + number % CODE_WAYS;
    struct python_code code = {0};

    /* memtrace forgets old descriptions, so no entry may outlast a round of the numbers. */
    STORE(python_state.codes[number % (1 << PYTHON_CODE_SLOT_BITS)], 0);
    for (uint32_t way = 0; way < CODE_WAYS; way++)
        slot = LOAD(python_state.codes[first + way]) ? slot : first + way;
    code.key = key_of(slot, number);

    struct record *place =
        python_read_code(&python_state.hooks.layout, address, &code, read_word_slowly, lane->room)
            ? writer_find_room(lane, sizeof(code) / 8)
            : NULL;
    if (!place)
        return PYTHON_UNREAD_CODE;
    *(struct python_code *)(place + 1) = code;
    writer_send_part(lane, place,
                     (struct record){.type = RECORD_PYTHON_CODE, .words = sizeof(code) / 8});
    for (size_t part = 0; part < PYTHON_PARTS; part++) {
        if (!send_bytes(lane, code.addresses[part], code.sizes[part]))
            return PYTHON_UNREAD_CODE;
    }
    STORE_RELEASE(python_state.codes[slot],
                  entry_of(address, lane->epoch) | (number & NUMBER_MASK));
    return code.key;
}

ALWAYS_INLINE uint64_t find_key(struct lane *lane, uint64_t code)
{
    uint32_t first = first_slot_of(code);
    uint64_t wanted = entry_of(code, lane->epoch);

    for (uint32_t slot = first; slot < first + CODE_WAYS; slot++) {
        uint64_t entry = LOAD_ACQUIRE(python_state.codes[slot]);

        if (USUALLY((entry ^ wanted) <= NUMBER_MASK))
            return key_of(slot, entry);
    }
    return describe(lane, code);
}

ALWAYS_INLINE bool is_any_in_interpreter(const struct walked_frame *frames, size_t count)
{
    const struct python_layout *layout = &python_state.hooks.layout;

    for (size_t i = 0; i < count; i++) {
        if (frames[i].return_address - layout->start < layout->end - layout->start)
            return true;
    }
    return false;
}

/*
 * A program can unload the interpreter, but not while that is on a stack. Without the hook on their
 * destructor, one code object could be taken for another.
 */
ALWAYS_INLINE bool may_walk(struct lane *lane, unsigned stack, size_t added, size_t kept)
{
    const struct python_hooks *hooks = &python_state.hooks;
    const uint64_t slot = LOAD(hooks->code_end_slot);

    if (SELDOM(!is_any_in_interpreter(lane->frames, added)) &&
        !is_any_in_interpreter(&lane->frames[WIRE_MAX_FRAMES - kept], kept) &&
        !((stack & (RECORD_STACK_IS_CUT | RECORD_STACK_GOES_ON)) &&
          system_can_read(lane->room, slot)))
        return false;
    return slot && read_known_word(NULL, slot) == hooks->code_end_hook;
}

ALWAYS_INLINE uint64_t member_of(uint64_t frame, uint8_t offset)
{
    return *(const volatile uint64_t *)(frame + offset);
}

/*
 * Returns the first remembered frame from this one on that has changed, or `end`. Each is read only
 * once the one before it has been seen to lead there.
 */
ALWAYS_INLINE const struct walked_python_frame *confirm(const struct python_layout *layout,
                                                        const struct walked_python_frame *frame,
                                                        const struct walked_python_frame *end)
{
    const uint8_t previous = layout->frame_previous;
    const uint8_t code = layout->frame_code;
    const uint8_t position = layout->frame_position;
    const uint8_t is_entry = layout->frame_is_entry;

    for (uint64_t address = frame->address; frame != end; frame++) {
        uint64_t caller = frame + 1 != end ? frame[1].address : 0;

        if (SELDOM((member_of(address, position) ^ frame->position) |
                   (member_of(address, code) ^ frame->code) |
                   (member_of(address, previous) ^ caller)) ||
            (is_entry && SELDOM(*(const volatile uint8_t *)(address + is_entry) !=
                                frame->bits / PYTHON_ENTRY_BIT)))
            break;
        address = caller;
    }
    return frame;
}

/* Returns where the frames that are kept begin. The others lie at the start. */
ALWAYS_INLINE const struct walked_python_frame *walk(struct lane *lane, uint64_t address,
                                                     size_t remembered)
{
    const struct python_layout *layout = &python_state.hooks.layout;
    const struct walked_python_frame *end = lane->python_frames + PYTHON_MAX_FRAMES;
    const struct walked_python_frame *old = end - remembered;
    struct walked_python_frame *fresh = lane->python_frames;

    for (; address && fresh != end; fresh++) {
        const struct walked_python_frame *same = old;

        while (same != end && same->address != address && same - old < NEAR_FRAMES)
            same++;
        if (same != end && same->address == address) {
            old = confirm(layout, same, end);
            if (old == end) {
                lane->python_added = (uint32_t)(fresh - lane->python_frames);
                lane->is_python_cut = false;
                return same;
            }
            old++;
        }
        old += old == fresh;
        if (SELDOM(!can_read_frame(lane->room, layout, address)))
            break;

        struct python_place place = python_step(layout, address, read_known_word, NULL);
        *fresh = (struct walked_python_frame){
            address, member_of(address, layout->frame_code),
            member_of(address, layout->frame_position),
            place.bits | (USUALLY(place.has_code) ? find_key(lane, place.code) : PYTHON_NO_CODE)};
        /* A frame that could not be read is not to be trusted next time. */
        if (SELDOM(((union python_frame){fresh->bits}).key == PYTHON_UNREAD_CODE))
            lane->python_era--;
        address = place.caller;
    }
    lane->python_added = (uint32_t)(fresh - lane->python_frames);
    lane->is_python_cut = address != 0;
    return end;
}

/* While the lane remembers frames, it also knows where its thread keeps the state. */
ALWAYS_INLINE uint64_t find_state(struct lane *lane, bool remembers)
{
    const struct python_layout *layout = &python_state.hooks.layout;

    if (SELDOM(!remembers || read_known_word(NULL, lane->python_slot) != lane->python_thread ||
               read_word(lane->room, layout->finalizing))) {
        uint64_t pointer = arch_thread_pointer();

        lane->python_slot = python_state_slot(layout, pointer, read_word_slowly, lane->room);
        lane->python_thread =
            python_thread_state(layout, pointer, lane->python_slot, read_word_slowly, lane->room);
    }
    return lane->python_thread;
}

bool python_stack_walk(struct lane *lane, unsigned stack, size_t added, size_t kept)
{
    if (lane->room->settings.may_lack_thread_pointer || !may_walk(lane, stack, added, kept))
        return false;
    /* A signal may have come while the interpreter was taking a frame down. */
    if (SELDOM(stack & RECORD_STACK_IS_APART))
        begin_era();

    const uint32_t era = LOAD(python_state.era);
    size_t remembered = lane->python_era == era && !lane->is_python_cut ? lane->python_count : 0;
    uint64_t first = python_first_frame(&python_state.hooks.layout, find_state(lane, remembered),
                                        read_word, lane->room);

    /* They are remembered again only once the record is sure to be sent. */
    lane->python_count = 0;
    lane->python_era = era;
    lane->python_kept =
        (uint32_t)(lane->python_frames + PYTHON_MAX_FRAMES - walk(lane, first, remembered));
    return lane->python_kept || lane->python_added;
}

void python_stack_write(struct lane *lane, uint64_t *words)
{
    const size_t added = lane->python_added;
    const size_t count = added + lane->python_kept;

    for (size_t i = added; i-- > 0;) {
        words[i] = lane->python_frames[i].bits;
        lane->python_frames[PYTHON_MAX_FRAMES - count + i] = lane->python_frames[i];
    }
    words[added] = (union record_python){.added = (uint16_t)added,
                                         (uint16_t)lane->python_kept,
                                         lane->is_python_cut}
                       .bits;
    lane->python_count = (uint32_t)count;
}
