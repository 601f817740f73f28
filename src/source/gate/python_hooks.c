#include "source/gate/python_hooks.h"

#include <unistd.h>

#include "source/gate/claims.h"
#include "source/gate/journal.h"
#include "source/gate/settings.h"
#include "source/gate/spliced_file.h"
#include "wire/python_hooks.h"
#include "wire/spliced_layout.h"

enum {
    TYPE_DESTRUCTOR = 48,
    WRAPPER_WORDS = 6,
};

struct table {
    uint64_t context;
    uint64_t functions[HOOK_FREE + 1];
};

/* What the process has now. */
struct present {
    const struct hook_request *request;
    struct python_hooks hooks;
    struct table tables[PYTHON_DOMAINS];
    uint64_t code_end;
};

static bool read_memory(const struct hook_request *request, uint64_t address, void *copy,
                        size_t size)
{
    return address && pread(request->memory, copy, size, (off_t)address) == (ssize_t)size;
}

static uint64_t hook_address(const struct hook_request *request, enum python_hook hook)
{
    return request->gate + spliced_file_hook(hook);
}

static uint64_t code_end_slot(const struct hook_request *request)
{
    return request->runtime->layout.code_type + TYPE_DESTRUCTOR;
}

static struct present read_present(const struct hook_request *request)
{
    struct present present = {request, .code_end = 0};

    read_memory(request, request->gate + SPLICED_PYTHON_OFFSET, &present.hooks,
                sizeof(present.hooks));
    read_memory(request, code_end_slot(request), &present.code_end, sizeof(present.code_end));
    for (size_t i = 0; i < PYTHON_DOMAINS; i++)
        read_memory(request, request->runtime->tables[i], &present.tables[i], sizeof(struct table));
    return present;
}

/*
 * The interpreter's own function that a slot leads to, also by way of the hook, or else 0. So it is
 * before the loader has relocated the slot.
 */
static uint64_t original_in(const struct present *present, uint64_t slot, enum python_hook hook)
{
    const struct python_layout *layout = &present->request->runtime->layout;

    if (slot == hook_address(present->request, hook))
        slot = present->hooks.originals[hook];
    return span_holds((struct span){layout->start, layout->end}, slot) ? slot : 0;
}

static uint64_t original_of(const struct present *present, enum python_domain domain,
                            enum python_hook hook)
{
    return original_in(present, present->tables[domain].functions[hook],
                       domain == PYTHON_RAW && hook == HOOK_REALLOC ? HOOK_RAW_REALLOC : hook);
}

/* Only pymalloc serves both of these domains with the same functions, and not the raw one. */
static bool has_plain_pymalloc(const struct present *present)
{
    for (enum python_hook hook = 0; hook <= HOOK_FREE; hook++) {
        uint64_t function = original_of(present, PYTHON_OBJECTS, hook);
        uint64_t raw = original_of(present, PYTHON_RAW, hook);

        if (!function || function != original_of(present, PYTHON_MEMORY, hook) || !raw ||
            function == raw)
            return false;
    }
    return !present->tables[PYTHON_RAW].context && !present->tables[PYTHON_MEMORY].context &&
           !present->tables[PYTHON_OBJECTS].context;
}

/* A tool such as tracemalloc keeps the table that it has replaced as its context. */
static bool is_hook_wrapped(const struct present *present)
{
    uint64_t words[WRAPPER_WORDS] = {0};

    read_memory(present->request, present->tables[PYTHON_OBJECTS].context, words, sizeof(words));
    for (size_t i = 0; i < WRAPPER_WORDS; i++) {
        if (words[i] == hook_address(present->request, HOOK_FREE))
            return true;
    }
    return false;
}

enum hooked_state python_hooks_check(const struct hook_request *request)
{
    struct present present = read_present(request);
    const struct table *objects = &present.tables[PYTHON_OBJECTS];

    if (objects->functions[HOOK_MALLOC] == hook_address(request, HOOK_MALLOC) ||
        is_hook_wrapped(&present))
        return HOOKED;
    return objects->context ? HOOKED_HIDDEN : HOOKED_NOT;
}

static void plan(struct present *present, code_changes *changes, uint64_t slot, uint64_t value,
                 enum python_hook hook)
{
    uint64_t address = hook_address(present->request, hook);

    present->hooks.originals[hook] = original_in(present, value, hook);
    vector_push(changes, (struct code_change){slot, present->hooks.originals[hook], address,
                                              sizeof(address), value == address, true});
}

static void plan_table(struct present *present, code_changes *changes, enum python_domain domain,
                       enum python_hook place, enum python_hook hook)
{
    plan(present, changes,
         present->request->runtime->tables[domain] + offsetof(struct table, functions) +
             8UL * place,
         present->tables[domain].functions[place], hook);
}

/* The frees come first, so that no block is seen to begin and not to end. */
static code_changes plan_changes(struct present *present)
{
    code_changes changes = {0};

    if (present->request->walks_stacks && original_in(present, present->code_end, HOOK_CODE_END))
        plan(present, &changes, code_end_slot(present->request), present->code_end, HOOK_CODE_END);
    if (!has_plain_pymalloc(present))
        return changes;
    plan_table(present, &changes, PYTHON_RAW, HOOK_REALLOC, HOOK_RAW_REALLOC);
    for (enum python_hook hook = HOOK_FREE + 1; hook-- > 0;) {
        plan_table(present, &changes, PYTHON_MEMORY, hook, hook);
        plan_table(present, &changes, PYTHON_OBJECTS, hook, hook);
    }
    return changes;
}

static bool write_settings(const struct hook_request *request, struct python_hooks hooks)
{
    hooks.is_exact = request->is_exact;
    hooks.sampler.left = 0;
    hooks.code_end_slot = request->walks_stacks ? code_end_slot(request) : 0;
    hooks.code_end_hook = hook_address(request, HOOK_CODE_END);
    hooks.layout = request->runtime->layout;
    return pwrite(request->memory, &hooks, sizeof(hooks),
                  (off_t)(request->gate + SPLICED_PYTHON_OFFSET)) == sizeof(hooks);
}

static bool lacks_any(const code_changes *changes)
{
    VECTOR_FOR_EACH(change, changes) {
        if (!change->is_present)
            return true;
    }
    return false;
}

/* A countdown from another seed, as in a forked child, would end in no sample. */
static bool has_stale_countdown(const struct hook_request *request, const struct sampler *sampler)
{
    struct gate_state state;

    return sampler->left &&
           (request->is_exact ||
            (settings_read(request->memory, request->gate + SPLICED_STATE_OFFSET, &state) &&
             state.settings.seed != sampler->seed));
}

/* Hooks that an earlier memtrace has left may have other settings. */
static bool has_settings(const struct hook_request *request, const struct python_hooks *hooks)
{
    return hooks->is_exact == request->is_exact && !has_stale_countdown(request, &hooks->sampler) &&
           hooks->code_end_slot == (request->walks_stacks ? code_end_slot(request) : 0);
}

bool python_hooks_add(const struct hook_request *request, size_t *journaled)
{
    struct present present = read_present(request);
    code_changes changes = plan_changes(&present);
    bool was_plain =
        has_plain_pymalloc(&present) &&
        present.tables[PYTHON_OBJECTS].functions[HOOK_MALLOC] != hook_address(request, HOOK_MALLOC);
    bool is_done = false;

    if ((changes.count > *journaled || lacks_any(&changes) ||
         !has_settings(request, &present.hooks)) &&
        claims_begin_turn(request->memory)) {
        is_done = write_settings(request, present.hooks) &&
                  journal_add(request->memory, request->gate, &changes) &&
                  code_changes_make(request->pid, request->memory, &changes);
        claims_end_turn(request->memory);
        *journaled = is_done ? changes.count : 0;
    }
    vector_free(&changes);
    return is_done && was_plain;
}

bool python_hooks_forget(int memory, uint64_t gate)
{
    const uint64_t none = 0;
    uint64_t place = gate + SPLICED_PYTHON_OFFSET + offsetof(struct python_hooks, code_end_slot);
    uint64_t slot = 0;

    /* Reading spares other processes a page. */
    return pread(memory, &slot, sizeof(slot), (off_t)place) == sizeof(slot) &&
           (!slot || pwrite(memory, &none, sizeof(none), (off_t)place) == sizeof(none));
}
