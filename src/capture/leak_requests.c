#include "capture/leak_requests.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "source/gate/spliced_file.h"
#include "wire/python_hooks.h"

enum {
    MAX_SUPPRESSION_BYTES = 1 << 18,
    MAX_TABLE_BYTES = 1 << 24,
};

static const struct leak_requests *requests_of(const struct module *module)
{
    static const struct leak_requests none;

    return module->object ? &probe_plan_for(module->object)->leak_requests : &none;
}

/* GLib makes such requests, and they are no reason to change a process or to add a note. */
static bool is_library_of_system(const struct object *object)
{
    return path_is_of_system(object->path) && path_is_library(object->path);
}

/*
 * A program that finds one of the sanitizer's functions may call any other without a test, and so
 * may a library that it loads. So either every way to them can be filled, or none is.
 */
static const char *find_obstacle(const struct process *process)
{
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        const struct leak_requests *requests = requests_of(module);

        if (requests->imports_others)
            return "it imports other functions of a sanitizer too";
        if (requests->has_own_stand_in)
            return "it has its own functions of those names";
        if (requests->loads_libraries)
            return "the process may load more libraries";
        VECTOR_FOR_EACH(slot, &requests->slots) {
            if (slot->use == SLOT_IN_VARIABLE)
                return "it keeps their addresses in variables";
        }
    }
    return NULL;
}

static bool has_slots_to_fill(const struct process *process)
{
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->object && requests_of(module)->slots.count &&
            !is_library_of_system(module->object))
            return !find_obstacle(process);
    }
    return false;
}

bool leak_requests_want_gate(const struct process *process)
{
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->object && probe_plan_diverts_requests(module->object))
            return process_is_supervised(process);
    }
    return (process->gating.has_just_begun || process->gating.inherits_splice) &&
           has_slots_to_fill(process);
}

static uint64_t hook_for(const struct process *process, enum leak_request request)
{
    return splice_gate(process->gating.splice) + spliced_file_hook(HOOK_COUNT + request);
}

/* It takes one write, of all the words from the first of the slots to the last. */
static bool fill_module(const struct process *process, const struct module *module,
                        enum slot_use use)
{
    const int memory = splice_memory(process->gating.splice);
    struct span part = {UINT64_MAX, 0};

    VECTOR_FOR_EACH(slot, &requests_of(module)->slots) {
        if (slot->use == use)
            part = (struct span){MIN(part.start, slot->address),
                                 MAX(part.end, slot->address + sizeof(uint64_t))};
    }
    if (part.end <= part.start || part.end - part.start > MAX_TABLE_BYTES)
        return !part.end;

    const ssize_t size = (ssize_t)(part.end - part.start);
    const off_t place = (off_t)(module->bias + part.start);
    AUTO_FREE uint8_t *table = memory_resize(NULL, (size_t)size, 1);

    if (pread(memory, table, (size_t)size, place) != size)
        return false;
    VECTOR_FOR_EACH(slot, &requests_of(module)->slots) {
        uint64_t hook = hook_for(process, slot->request);

        if (slot->use == use)
            memcpy(table + (slot->address - part.start), &hook, sizeof(hook));
    }
    return pwrite(memory, table, (size_t)size, place) == size;
}

/* The slots that can be tested come last, so that a kill of memtrace leaves no call without one. */
static void fill_slots(const struct process *process)
{
    for (enum slot_use use = SLOT_OF_CALLS; use <= SLOT_OF_ADDRESS; use++) {
        VECTOR_FOR_EACH(module, &process->space.code.modules) {
            if (!fill_module(process, module, use))
                return;
        }
    }
}

static bool is_honoured(const struct process *process, const struct module *module)
{
    VECTOR_FOR_EACH(slot, &requests_of(module)->slots) {
        uint64_t present;

        if (process->gating.state != GATING_ON ||
            (proc_read_memory(process->anchor, module->bias + slot->address, &present,
                              sizeof(present)) &&
             present != hook_for(process, slot->request)))
            return false;
    }
    return !requests_of(module)->has_own_stand_in;
}

static const char *explain_lack_of_gate(const struct process *process)
{
    return process_is_supervised(process) ? "it has not had the gate from its start"
                                          : "memtrace has not launched it";
}

static const char *explain_empty_slots(const struct process *process)
{
    return find_obstacle(process)
               ?: process->gating.state == GATING_ON && process_is_supervised(process)
                  ? "that file was loaded after the start"
                  : explain_lack_of_gate(process);
}

/* NULL if it cannot be read, or is too long. */
static char *read_text(uint32_t tid, uint64_t address)
{
    AUTO_FREE char *text = memory_zeroed(MAX_SUPPRESSION_BYTES + ARCH_MIN_PAGE_BYTES, 1);

    for (size_t size = 0; size < MAX_SUPPRESSION_BYTES;) {
        size_t piece = ARCH_MIN_PAGE_BYTES - (address + size) % ARCH_MIN_PAGE_BYTES;

        if (!proc_read_memory(tid, address + size, text + size, piece))
            break;
        if (memchr(text + size, '\0', piece))
            return string_copy(text);
        size += piece;
    }
    return NULL;
}

/* The function is decoded, and never called. Returns whether its text is known. */
static bool read_suppressions(struct process *process, const struct module *module)
{
    struct data_reference place = requests_of(module)->suppressions;
    uint64_t base = module->bias;

    if ((!place.slot && !place.offset) ||
        (place.slot &&
         !proc_read_memory(process->anchor, module->bias + place.slot, &base, sizeof(base))))
        return false;
    process->facts->own_suppressions = read_text(process->anchor, base + place.offset);
    return process->facts->own_suppressions != NULL;
}

static void add_note(struct process *process, char *note)
{
    string_list_add_once(&process->facts->notes, note);
    free(note);
}

static void check_client_requests(struct process *process, struct object *object)
{
    bool has_gate = process->gating.state == GATING_ON && process_is_supervised(process);

    if (has_gate && splice_has_diverted_requests(process->gating.splice, object))
        return;
    process_send(process, (struct event){.kind = EVENT_REQUESTS_MISSED});
    add_note(process, string_format(
                          "%s makes MALLOCLIKE or mempool requests to valgrind, which are not "
                          "honoured, since %s; the leaks and bad frees of those blocks are unknown",
                          path_basename(object->path),
                          has_gate ? "they are too many, or cannot all be diverted"
                                   : explain_lack_of_gate(process)));
}

static void check_module(struct process *process, const struct module *module)
{
    const struct leak_requests *requests = requests_of(module);
    const char *name = path_basename(module->object->path);

    if (!is_honoured(process, module) && !is_library_of_system(module->object))
        add_note(process,
                 string_format("%s uses __lsan_ignore_object or __lsan_disable, which are not "
                               "honoured, since %s; use memtrace_ignore or a suppression",
                               name, explain_empty_slots(process)));
    if (requests->has_suppressions && !process->facts->own_suppressions &&
        !read_suppressions(process, module))
        add_note(process,
                 string_format("%s has __lsan_default_suppressions, which is not honoured, since "
                               "it does more than return a text; give that to --suppressions",
                               name));
    if (requests->client_requests.count)
        check_client_requests(process, module->object);
}

void leak_requests_take_modules(struct process *process, bool is_waiting)
{
    if ((process->startup.is_loading && process_is_supervised(process)) ||
        process_awaits_stop(process) || process->startup.checks_leaks)
        return;
    /* A library that comes later is reported before the loader has filled its slots. */
    if (is_waiting && !process->startup.has_begun && process->gating.state == GATING_ON &&
        process->gating.has_just_begun && has_slots_to_fill(process))
        fill_slots(process);
    process->startup.has_begun = true;
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->object)
            check_module(process, module);
    }
}
