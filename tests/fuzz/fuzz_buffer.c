/*
 * Plays a process that writes to its buffer as the gate does, but with any values, and that also
 * overwrites any of it. The reader and the ledger behind it must survive that.
 */
#include <sys/mman.h>
#include <sys/param.h>

#include "ledger/ledger.h"
#include "source/buffer/reader.h"
#include "stack/python_codes.h"

enum {
    BACKLOG = 8,
    EPOCH = 77,
    LANES = 4,
    CODE_START = 0x1000,
    CODE_END = 0x2000,
};

enum step {
    STEP_RECORD,
    STEP_TURN,
    STEP_OVERWRITE_HEAD,
    STEP_OVERWRITE_CHUNK,
    STEP_DELIVER,
    STEP_COUNT,
};

struct input {
    const uint8_t *bytes;
    size_t left;
};

/* What the gate keeps in its private memory. */
struct writer {
    struct buffer *buffer;
    struct chunk *chunks[LANES];
    uint32_t filled[LANES];
    uint32_t used_chunks;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static uint64_t take(struct input *input, size_t bytes)
{
    uint64_t value = 0;

    bytes = MIN(bytes, input->left);
    memcpy(&value, input->bytes, bytes);
    input->bytes += bytes;
    input->left -= bytes;
    return value;
}

/* Most words are short, so that addresses meet again and fall into the code. */
static uint64_t take_word(struct input *input)
{
    uint64_t first = take(input, 1);

    return first < 200 ? first % 100 * (first < 100 ? 1 : 128) : take(input, first % 8 + 1);
}

static void turn(struct writer *writer, size_t lane)
{
    if (writer->used_chunks == buffer_chunk_count(BACKLOG))
        return;

    struct chunk *chunk = &writer->buffer->chunks[writer->used_chunks++];
    chunk->mark = buffer_mark(EPOCH);
    if (writer->chunks[lane]) {
        writer->chunks[lane]->next = writer->used_chunks;
    } else {
        writer->buffer->first_chunks[lane * BUFFER_SPARE_LANES] = writer->used_chunks;
        writer->buffer->begun_lanes++;
    }
    writer->chunks[lane] = chunk;
    writer->filled[lane] = 0;
}

static void write_record(struct writer *writer, size_t lane, struct input *input)
{
    struct record header = {.type = take(input, 1) % RECORD_TYPE_COUNT};

    header.address = take_word(input);
    header.size = take_word(input);
    header.flags = (uint16_t)take_word(input);
    header.tid = (uint32_t)take_word(input);
    header.drops = (uint32_t)take_word(input);
    header.time = (uint32_t)take_word(input);
    header.stack = (uint8_t)take(input, 1);
    header.words = take_word(input) % (CHUNK_WORDS - RECORD_WORDS);
    header.added = take_word(input) % (header.words + 1);
    header.kept = (uint16_t)take_word(input);
    header.edition = (uint16_t)take_word(input);
    if (!writer->chunks[lane] || writer->filled[lane] + RECORD_WORDS + header.words > CHUNK_WORDS)
        turn(writer, lane);
    if (!writer->chunks[lane] || writer->filled[lane] + RECORD_WORDS + header.words > CHUNK_WORDS)
        return;
    header.order = header.type < RECORD_LIBRARY ? writer->buffer->next_order++ : 0;
    header.check = record_check(header.order, header.address, header.size);

    uint64_t *words = &writer->chunks[lane]->words[writer->filled[lane]];
    memcpy(words, &header, sizeof(header));
    for (size_t i = 0; i < header.words; i++)
        words[RECORD_WORDS + i] = take_word(input);
    writer->chunks[lane]->filled = writer->filled[lane] += RECORD_WORDS + header.words;
}

static void overwrite(void *start, size_t size, struct input *input)
{
    uint32_t *place = (uint32_t *)start + take_word(input) % (size / 4);

    *place = (uint32_t)take_word(input);
}

static void take_event(void *ledger, struct source_event *sent)
{
    ledger_apply(ledger, &sent->event);
}

static bool prefetch(void *ledger, uint64_t address)
{
    return ledger_prefetch(ledger, address);
}

static void take_milestone(void *context, void *ledger, const struct milestone *milestone)
{
    (void)context;
    (void)ledger;
    if (milestone->kind > MILESTONE_PTRACE_REFUSED)
        abort();
}

static void deliver(struct reader *reader)
{
    uint64_t mark = reader_mark(reader);

    while (reader_deliver(reader, mark))
        continue;
    reader_count_drops(reader);
    if (reader->has_change) {
        struct library_change change = reader_take_change(reader);

        vector_free(&change.libraries);
    }
    while (reader->waiters.list.count)
        waiters_release(&reader->waiters, reader->waiters.list.items);
}

static void play(struct reader *reader, struct writer writer, struct input input)
{
    while (input.left) {
        uint64_t choice = take(&input, 1);
        size_t lane = choice % LANES;
        uint64_t step = choice / LANES % (2 * (uint64_t)STEP_COUNT);

        if (step == STEP_TURN)
            turn(&writer, lane);
        else if (step == STEP_OVERWRITE_HEAD)
            overwrite(writer.buffer, offsetof(struct buffer, waits), &input);
        else if (step == STEP_OVERWRITE_CHUNK && writer.chunks[lane])
            overwrite(writer.chunks[lane], sizeof(struct chunk), &input);
        else if (step == STEP_DELIVER)
            deliver(reader);
        else
            write_record(&writer, lane, &input);
    }
    deliver(reader);
}

/* A page that cannot be read follows the buffer. The code's process is never looked at. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct source_host host = {
        .event = take_event, .prefetch = prefetch, .milestone = take_milestone};
    static const uint32_t later_change = 1;
    const size_t mapped = buffer_bytes(BACKLOG) + ARCH_MIN_PAGE_BYTES;
    struct buffer *buffer = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ledger_group group = {.limits = ledger_default_limits};
    struct stack_store stacks = {0};
    struct address_space space = {&stacks, .loader_changes = &later_change};
    AUTO_FREE struct reader *reader = memory_zeroed(1, sizeof(*reader));

    if (mprotect(buffer, buffer_bytes(BACKLOG), PROT_READ | PROT_WRITE) != 0)
        abort();
    madvise(buffer, mapped, MADV_NOHUGEPAGE);
    vector_push(&space.code.modules, (struct module){CODE_START, CODE_END, 0, NULL});
    space.python = python_codes_create(&stacks, 9 + size / 2 % 3);
    reader->host = &host;
    reader->process = ledger_create(&group, size % 2, 0);
    reader->space = &space;
    reader_begin(reader, buffer, BACKLOG, EPOCH);
    play(reader, (struct writer){buffer, .used_chunks = 0}, (struct input){bytes, size});

    struct ledger_summary summary = ledger_summarize(reader->process, UINT64_MAX);
    ledger_summary_free(&summary);
    ledger_destroy(reader->process);
    reader_free(reader);
    python_codes_destroy(space.python);
    address_space_free(&space);
    stack_store_free(&stacks);
    label_store_free(&group.labels);
    munmap(buffer, mapped);
    return 0;
}
