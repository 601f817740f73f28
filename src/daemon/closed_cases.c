#include "daemon/closed_cases.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profile/append.h"

enum {
    MAX_CLOSED_CASES = 8
};

struct closed_case {
    struct profile *profile; /* on the daemon's clock */
    int process;             /* a pidfd, or -1 */
    struct suspect suspect;
};

void closed_cases_init(struct closed_cases *cases)
{
    *cases = (struct closed_cases){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static struct process_facts *last_facts(const struct profile *profile)
{
    return &vector_last(&profile->processes)->facts;
}

static bool has_ended(const struct closed_case *closed)
{
    return closed->process < 0 || poll(&(struct pollfd){closed->process, POLLIN, 0}, 1, 0) > 0;
}

static void free_case(struct closed_case *closed)
{
    profile_destroy(closed->profile);
    cleanup_descriptor(&closed->process);
    free(closed->suspect.site);
}

void closed_cases_add(struct closed_cases *cases, const struct profile *profile, uint64_t shift_ns,
                      struct suspect suspect)
{
    uint32_t pid = last_facts(profile)->pid;
    bool is_running = last_facts(profile)->ending == ENDING_NONE;
    struct closed_case closed = {profile_create(),
                                 is_running ? (int)syscall(SYS_pidfd_open, pid, 0) : -1, suspect};
    size_t kept = 0;

    profile_append(closed.profile, profile, shift_ns);
    last_facts(closed.profile)->was_let_go |= is_running;

    pthread_mutex_lock(&cases->lock);
    VECTOR_FOR_EACH(older, &cases->list) {
        if (last_facts(older->profile)->pid == pid ||
            (older == cases->list.items && cases->list.count == MAX_CLOSED_CASES))
            free_case(older);
        else
            cases->list.items[kept++] = *older;
    }
    cases->list.count = kept;
    vector_push(&cases->list, closed);
    pthread_mutex_unlock(&cases->lock);
}

void closed_cases_drop_dead_roots(struct closed_cases *cases)
{
    VECTOR_FOR_EACH(closed, &cases->list) {
        VECTOR_FOR_EACH(process, &closed->profile->processes) {
            const struct file_view **files = &process->facts.files;

            if (!*files || !file_view_is_foreign(*files) || !has_ended(closed))
                continue;
            pthread_mutex_lock(&cases->lock);
            file_view_replace(files, NULL);
            pthread_mutex_unlock(&cases->lock);
        }
    }
}

void closed_cases_clear(struct closed_cases *cases)
{
    pthread_mutex_lock(&cases->lock);
    VECTOR_FOR_EACH(closed, &cases->list)
        free_case(closed);
    vector_free(&cases->list);
    pthread_mutex_unlock(&cases->lock);
}

void closed_cases_append(struct closed_cases *cases, struct profile *profile)
{
    pthread_mutex_lock(&cases->lock);
    VECTOR_FOR_EACH(closed, &cases->list) {
        profile_append(profile, closed->profile, 0);
        if (last_facts(profile)->ending == ENDING_NONE && has_ended(closed))
            last_facts(profile)->ending = ENDING_UNKNOWN;
    }
    pthread_mutex_unlock(&cases->lock);
}

void closed_cases_add_metrics(struct closed_cases *cases, struct metric_table *table)
{
    static const struct metric suspect = {"suspect_growth_bytes_per_second",
                                          "The fastest growing line in each of the latest cases."};

    pthread_mutex_lock(&cases->lock);
    VECTOR_FOR_EACH(closed, &cases->list) {
        const struct process_facts *facts = last_facts(closed->profile);
        AUTO_FREE char *pid = string_format("%u", facts->pid);

        if (closed->suspect.site)
            metric_add(table, &suspect,
                       (const char *[]){"pid", pid, "comm", facts->comm, "unit", facts->unit,
                                        "container", facts->container, "site", closed->suspect.site,
                                        NULL},
                       (double)closed->suspect.bytes_per_second);
    }
    pthread_mutex_unlock(&cases->lock);
}
