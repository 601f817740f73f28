#include "inspect/kernel_roots.h"

#include <unistd.h>

#include "base/text.h"

/* Adds the hex number that follows each `label` in a file of /proc, after any `skipped` bytes. */
static void add_listed(struct inspection *inspection, struct scan_plan *plan, const char *name,
                       const char *label, const char *skipped, enum root_kind kind)
{
    AUTO_FREE char *text = proc_read(inspection->tid, name, NULL);

    for (char *at = text; at && (at = strstr(at, label));) {
        at += strlen(label);
        at += strspn(at, skipped);
        at += *at == '/';
        vector_push(&plan->words, (struct root_word){strtoull(at, &at, 16), kind, 0});
    }
}

static void add_descriptor(struct inspection *inspection, struct scan_plan *plan,
                           uint32_t descriptor)
{
    AUTO_FREE char *link = string_format("/proc/%u/fd/%u", inspection->tid, descriptor);
    AUTO_FREE char *name = string_format("fdinfo/%u", descriptor);
    char target[32] = "";

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return;
    if (strcmp(target, "anon_inode:[eventpoll]") == 0)
        add_listed(inspection, plan, name, " data:", "", ROOT_EPOLL);
    if (strcmp(target, "anon_inode:[io_uring]") == 0)
        inspection->unread = "io_uring";
}

/* A ring can outlive its descriptor. */
static void note_unreadable_mappings(struct inspection *inspection)
{
    static const struct {
        const char *path;
        const char *holder;
    } kinds[] = {{"anon_inode:[io_uring]", "io_uring"},
                 {"/[aio]", "asynchronous I/O"},
                 {"/secretmem", "secret memory"}};

    VECTOR_FOR_EACH(mapping, &inspection->maps.mappings) {
        for (size_t i = 0; mapping->shared && i < ARRAY_LENGTH(kinds); i++) {
            if (strcmp(mapping->path, kinds[i].path) == 0)
                inspection->unread = kinds[i].holder;
        }
    }
}

void kernel_roots_add(struct inspection *inspection, struct scan_plan *plan)
{
    number_list descriptors = proc_list_numbers(inspection->tid, "fd");

    VECTOR_FOR_EACH(descriptor, &descriptors)
        add_descriptor(inspection, plan, *descriptor);
    vector_free(&descriptors);
    note_unreadable_mappings(inspection);
    /* A timer's line reads "signal: NUMBER/VALUE". */
    add_listed(inspection, plan, "timers", "signal: ", "0123456789", ROOT_KERNEL);
    VECTOR_FOR_EACH(thread, &pause_threads(inspection->pause)->threads)
        vector_push(
            &plan->words,
            (struct root_word){side_stacks_for_signals(inspection->side_stacks, thread->tid).start,
                               ROOT_KERNEL, 0});
}
