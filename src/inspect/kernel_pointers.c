#include "inspect/kernel_pointers.h"

#include <unistd.h>

#include "base/text.h"

/* Adds the hex number that follows each `label` in a file of /proc, after any `skipped` bytes. */
static void add_listed(uint32_t tid, kernel_pointers *pointers, const char *name, const char *label,
                       const char *skipped, enum root_kind kind)
{
    AUTO_FREE char *text = proc_read(tid, name, NULL);

    for (char *at = text; at && (at = strstr(at, label));) {
        at += strlen(label);
        at += strspn(at, skipped);
        at += *at == '/';
        vector_push(pointers, (struct root_word){strtoull(at, &at, 16), kind, 0});
    }
}

static void add_descriptor(uint32_t tid, kernel_pointers *pointers, uint32_t descriptor,
                           const char **unread)
{
    AUTO_FREE char *link = string_format("/proc/%u/fd/%u", tid, descriptor);
    AUTO_FREE char *name = string_format("fdinfo/%u", descriptor);
    char target[32] = "";

    if (readlink(link, target, sizeof(target) - 1) < 0)
        return;
    if (strcmp(target, "anon_inode:[eventpoll]") == 0)
        add_listed(tid, pointers, name, " data:", "", ROOT_EPOLL);
    if (strcmp(target, "anon_inode:[io_uring]") == 0)
        *unread = "io_uring";
}

void kernel_pointers_list(uint32_t tid, kernel_pointers *pointers, const char **unread)
{
    number_list descriptors = proc_list_numbers(tid, "fd");

    VECTOR_FOR_EACH(descriptor, &descriptors)
        add_descriptor(tid, pointers, *descriptor, unread);
    vector_free(&descriptors);
    /* A timer's line reads "signal: NUMBER/VALUE". */
    add_listed(tid, pointers, "timers", "signal: ", "0123456789", ROOT_KERNEL);
}
