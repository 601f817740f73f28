#include "report/failure_words.h"

#include "base/text.h"

struct formatted words_for_failure_kind(const struct failure *failure)
{
    struct formatted kind;

    snprintf(kind.text, sizeof(kind.text), "%s%s", failure->key == SORT_POSSIBLE ? "possible-" : "",
             failure->finding ? finding_kind_names[failure->finding->figures.kind]
                              : condition_names[failure->condition]);
    for (char *at = kind.text; (at = strchr(at, '_'));)
        *at = '-';
    return kind;
}

char *words_for_failure(const struct failure *failure)
{
    struct formatted size = format_size(failure->group.weight);

    if (failure->finding)
        return words_for_finding(&failure->finding->figures);
    if (failure->condition >= CONDITION_PEAK)
        return string_format("%s %s", size.text,
                             failure->condition == CONDITION_PEAK ? "at the peak" : "gained");
    return string_format("%s %slost in %s%s%s", size.text,
                         failure->key == SORT_POSSIBLE ? "possibly " : "",
                         format_counted(failure_blocks(failure), "block").text,
                         failure->group.key.pool ? " of pool " : "", failure->group.key.pool ?: "");
}

char *words_for_command(const struct process_facts *facts, size_t width)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    fprintf(out, "%s (pid %u)%s", facts->comm, facts->pid, facts->command.count ? ":" : "");
    VECTOR_FOR_EACH(word, &facts->command) {
        const char *quote = !**word || strchr(*word, ' ') ? "'" : "";

        if (word > facts->command.items && (size_t)ftell(out) + strlen(*word) > width) {
            fputs(" ...", out);
            break;
        }
        fprintf(out, " %s%s%s", quote, *word, quote);
    }
    return text_buffer_close(&buffer);
}

char *words_for_other_processes(const struct failure *failure)
{
    enum {
        MAX_NAMED = 3
    };
    string_list names = {0};
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    for (size_t i = 1; i < failure->processes.count && names.count <= MAX_NAMED; i++)
        string_list_add_once(&names, failure->processes.items[i]->facts.comm);
    if (names.count)
        fprintf(out, "and in %s",
                format_counted(failure->processes.count - 1, "more process").text);
    for (size_t i = 0; i < names.count; i++)
        fprintf(out, "%s%s", i ? ", " : ": ", i < MAX_NAMED ? names.items[i] : "...");
    string_list_free(&names);
    return text_buffer_close(&buffer);
}

void words_for_failure_stacks(const struct failure *failure,
                              struct labelled_stack stacks[FINDING_STACKS])
{
    for (size_t i = 0; i < FINDING_STACKS; i++) {
        stacks[i] = failure->finding ? words_for_finding_stack(failure->finding, i)
                                     : (struct labelled_stack){"allocated at",
                                                               i ? NULL : failure_stack(failure)};
        if (stacks[i].stack && !stacks[i].stack->depth)
            stacks[i].stack = NULL;
    }
}
