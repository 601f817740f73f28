#include "gate/recorder/reports.h"

#include "wire/loader.h"

enum {
    BLOCKS_PER_RECORD = 128,
};

/* Returns the bytes used. One byte more is read than is kept, to tell a cut text from a full one.
 */
static uint16_t copy_text(const struct lane *lane, char *text, uint64_t address, uint8_t *state)
{
    size_t size = system_copy(lane->room, text, address, ANNOTATION_TEXT_SIZE + 1, true);

    if (size > ANNOTATION_TEXT_SIZE) {
        text[ANNOTATION_TEXT_SIZE] = '\0';
        *state = TEXT_CUT;
    } else if (size && !text[size - 1]) {
        *state = TEXT_WHOLE;
    } else {
        *state = address ? TEXT_UNREADABLE : TEXT_NULL;
        size = 0;
    }
    return (uint16_t)size;
}

/* Returns the number of its last record. */
static uint64_t send_batch(struct lane *lane, uint64_t address, uint64_t count, uint16_t flags,
                           uint64_t order)
{
    for (uint64_t sent = 0; sent < count; sent += BLOCKS_PER_RECORD) {
        size_t bytes = sizeof(struct wire_block) *
                       (count - sent < BLOCKS_PER_RECORD ? count - sent : BLOCKS_PER_RECORD);
        struct record *place = writer_begin(lane, bytes / 8);

        if (!place)
            break;
        if (system_copy(lane->room, place + 1, address + sent * sizeof(struct wire_block), bytes,
                        false) != bytes)
            bytes = 0;
        order =
            writer_send(lane, place,
                        &(struct record){
                            .type = RECORD_BLOCKS, .flags = flags, .words = (uint16_t)(bytes / 8)});
        if (!bytes)
            break;
    }
    return order;
}

/* The header has the call as its size. Returns whether there was room for the record. */
static bool send_annotation(struct lane *lane, struct record *header,
                            const struct unwind_position *caller,
                            const uint64_t arguments[ANNOTATION_ARGUMENTS], uint64_t *order)
{
    const uint32_t call = (uint32_t)header->size;

    header->time = system_time(lane->room);
    if (annotation_needs_stack(call, lane->room->settings.samples))
        stacks_describe(lane, caller, header);
    if (!writer_begin(lane, sizeof(struct record_annotation) / 8 + header->added +
                                python_stack_words(lane, header)))
        return false;

    struct record_annotation *annotation = (void *)(writer_begin(lane, 0) + 1);
    for (size_t i = 0; i < ANNOTATION_ARGUMENTS; i++)
        annotation->arguments[i] = arguments[i];

    size_t size = copy_text(lane, annotation->texts,
                            annotation_first_text(call, arguments[0], arguments[1], arguments[3]),
                            &annotation->states[0]);
    annotation->second_text = (uint16_t)size;
    size += copy_text(lane, annotation->texts + size, call == ANNOTATE_TAG ? arguments[2] : 0,
                      &annotation->states[1]);
    header->words = (uint16_t)((offsetof(struct record_annotation, texts) + size + 7) / 8);

    struct record *place = stacks_begin_record(lane, header);
    *order = writer_send(lane, place, header);
    stacks_remember(lane, header);
    return true;
}

struct receipt reports_annotation(struct lane *lane, uint64_t *words,
                                  const struct spliced_site *site)
{
    const uint32_t call = site->detail;
    struct unwind_position caller = site_caller(words, site);
    struct record header = {
        .type = WIRE_ANNOTATED, .size = call, .flags = awaited_flag(lane, WIRE_ANNOTATED)};
    uint64_t arguments[ANNOTATION_ARGUMENTS];
    uint64_t order = 0;

    for (size_t i = 0; i < ANNOTATION_ARGUMENTS; i++)
        arguments[i] = words[site->arguments[i]];
    /* The probe that follows, if there is one, then knows that the call has been seen. */
    words[ARCH_WORD_SPARE_ARGUMENT] = (uint64_t)&room_buffer(lane->room)->next_order;
    if ((lane->room->settings.samples && call == ANNOTATE_USE) ||
        !send_annotation(lane, &header, &caller, arguments, &order))
        return (struct receipt){0};
    if (call == ANNOTATE_ALLOC_MANY && arguments[2] <= ANNOTATION_MAX_BATCH)
        order = send_batch(lane, arguments[1], arguments[2], header.flags, order);
    return header.flags ? site_receipt(lane, order, words, site) : (struct receipt){0};
}

/* The request gets no answer, so the program goes on as it does without valgrind. */
void reports_client_request(struct lane *lane, const uint64_t *words,
                            const struct spliced_site *site)
{
    const uint64_t *request = (const uint64_t *)words[ARCH_WORD_CLIENT_REQUEST];
    struct unwind_position here = arch_own_position(words, site->resumes_at);
    struct record header = {
        .type = WIRE_ANNOTATED, .address = request[0], .size = ANNOTATE_CLIENT_REQUEST};
    uint64_t order = 0;

    send_annotation(lane, &header, &here, request + 1, &order);
}

struct receipt reports_milestone(struct lane *lane, const uint64_t *words,
                                 const struct spliced_site *site)
{
    const volatile struct recorder_settings *settings = &lane->room->settings;
    const bool is_list = site->detail == WIRE_EXEC_LIST;
    const enum wire_milestone milestone = is_list ? WIRE_EXEC : site->detail;
    bool waits = milestone == WIRE_EXEC ? settings->may_wait
                                        : milestone == WIRE_LAST_CALL && settings->waits_at_exit;

    /* A child of vfork leaves its parent's memory as it is. */
    if ((milestone == WIRE_EXEC && !waits) ||
        ((milestone == WIRE_EXEC || milestone == WIRE_LAST_CALL || !settings->is_confined) &&
         milestone <= WIRE_FORK && system_is_borrower(lane->room)))
        return (struct receipt){0};

    struct record *place = writer_begin(lane, sizeof(struct record_milestone) / 8);
    if (!place)
        return (struct receipt){0};

    struct record_milestone *record = (void *)(place + 1);
    record->caller = site_caller(words, site);
    for (size_t i = 0; i < ARCH_PRESERVED_REGISTERS; i++)
        record->preserved[i] = site_value(words, site->preserved[i], 0);
    for (size_t i = 0; i < ARCH_ARGUMENT_REGISTERS; i++)
        record->arguments[i] = site_value(words, site->arguments[i], 0);
    wire_clear_unused_arguments((__u64 *)record->arguments, is_list);

    uint64_t stack = site_value(words, site->arguments[0], 0) +
                     (milestone == WIRE_MAKE_FIBER ? UNWIND_CONTEXT_STACK : 0);
    if (milestone >= WIRE_MAKE_FIBER &&
        system_copy(lane->room, record->stack, stack, sizeof(record->stack), false) !=
            sizeof(record->stack))
        return (struct receipt){0};

    uint64_t order = writer_send(lane, place,
                                 &(struct record){.type = RECORD_MILESTONE,
                                                  .size = milestone,
                                                  .flags = waits ? WIRE_AWAITED : 0,
                                                  .words = sizeof(*record) / 8});
    return waits ? site_receipt(lane, order, words, site) : (struct receipt){0};
}

static bool send_library(struct lane *lane, const struct loader_library *library)
{
    struct record *place = writer_find_room(lane, WIRE_PATH_SIZE / 8);
    const char *path = (const char *)library->path;
    size_t size = 0;

    if (!place)
        return false;
    for (; path && path[size] && size < WIRE_PATH_SIZE - 1; size++)
        ((char *)(place + 1))[size] = path[size];
    ((char *)(place + 1))[size] = '\0';
    writer_send_part(lane, place,
                     (struct record){.type = RECORD_LIBRARY,
                                     .address = library->bias,
                                     .size = library->dynamic_address,
                                     .words = (uint16_t)(size / 8 + 1)});
    return true;
}

/* Returns its length, or 0. The loader holds its lock, and has just read the same list itself. */
static size_t send_list(struct lane *lane, const struct loader_debug *debug)
{
    size_t count = 0;

    for (; debug; debug = debug->version >= 2 ? (void *)debug->next_namespace : NULL) {
        for (const struct loader_library *library = (void *)debug->first_library; library;
             library = (void *)library->next) {
            if (count++ == LOADER_MAX_LIBRARIES || !send_library(lane, library))
                return 0;
        }
    }
    return count;
}

struct receipt reports_libraries(struct lane *lane, const struct spliced_site *site)
{
    const struct loader_debug *debug =
        site->detail ? *(void *const *)site->stand_in : (void *)site->stand_in;

    /* Nothing can take an unloaded library's place before the list is consistent again. */
    if (debug && debug->state != 0)
        return (struct receipt){0};

    struct buffer *buffer = room_buffer(lane->room);
    struct record header = {.type = RECORD_LOADER_CHANGED,
                            .address =
                                __atomic_add_fetch(&buffer->loader_changes, 1, __ATOMIC_RELAXED),
                            .flags = lane->room->settings.may_wait ? WIRE_AWAITED : 0};

    header.size = send_list(lane, debug);

    struct record *place = writer_begin(lane, 0);
    uint64_t order = place ? writer_send(lane, place, &header) : 0;
    if (place && header.flags)
        return writer_ask(lane, order, NULL, 0, 0);
    system_ring(lane->room);
    return (struct receipt){0};
}
