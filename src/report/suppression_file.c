#include "report/suppression_file.h"

#include <sys/param.h>

#include "analysis/stack_rules.h"
#include "base/text.h"

enum {
    MAX_NAMELESS_FRAMES = 8 /* that are listed in search of a caller with a name */
};

struct writing {
    FILE *out;
    const struct profile *profile;
    struct folding *folding;
    struct rule_matcher matcher;
    struct interner written;
};

/* What is not plain text, or would be read as a wildcard or a version, matches as a wildcard. */
static void print_pattern(FILE *out, const char *name)
{
    uint32_t character;

    for (size_t length; *name; name += length ?: 1) {
        length = text_decode(name, &character);
        if (!length || text_is_control(character) || character == 0xa0)
            fputc('*', out);
        else if (*name == '@' || *name == '*' || *name == '.' || (*name == ' ' && !name[1]))
            fputc('?', out);
        else
            fwrite(name, 1, length, out);
    }
}

/* A library's file name changes with its version, and that of a Rust program with each hash. */
static void print_object(FILE *out, const char *module)
{
    AUTO_FREE char *name = string_copy(path_basename(module));
    char *version = strstr(name, ".so");
    char *hash = strrchr(name, '-');
    bool is_cut = version || (hash && strlen(hash + 1) == 16 &&
                              !hash[1 + strspn(hash + 1, "0123456789abcdef")]);

    if (is_cut)
        *(version ? version + strlen(".so") : hash + 1) = '\0';

    AUTO_FREE char *printable = text_printable(name);
    fprintf(out, "obj:*/%s%s", strcmp(printable, name) == 0 ? name : "*", is_cut ? "*" : "");
}

/* Returns whether the frame has a name. */
static bool print_frame(struct writing *writing, FILE *out, uint32_t index)
{
    const char *name = folding_name(writing->folding, index);
    const char *module = writing->profile->frames.items[index].module;

    fputs("   ", out);
    if (name && *name) {
        fputs("fun:", out);
        print_pattern(out, name);
    } else if (module && module[0] == '/') {
        print_object(out, module);
    } else {
        fputs("fun:*", out);
    }
    fputc('\n', out);
    return name != NULL;
}

/*
 * The blamed function, and what it has called. The frames inside that are left open, since they are
 * a library's, and so are the callers, which come and go with the compiler's tail calls. A library
 * may call the user's code back, as a test runner does, and the entry must not hide what that
 * loses.
 */
static void print_frames(struct writing *writing, FILE *out, const struct profile_stack *stack,
                         bool names_heap_call)
{
    size_t blamed = folding_blame(writing->folding, stack);
    size_t first = 0;

    while (first < blamed &&
           profile_frame_is_operator(profile_frame_at(writing->profile, stack, first)))
        first++;
    if (names_heap_call)
        fputs("   fun:*\n", out);
    if (blamed > first) {
        bool are_libraries = true;

        for (size_t depth = 0; depth + 1 < blamed; depth++)
            are_libraries &= stack_rule_is_of_library(&writing->matcher, stack->frames[depth]);
        fputs(are_libraries ? "   lib:...\n" : "   ...\n", out);
        print_frame(writing, out, stack->frames[blamed - 1]);
    }
    for (size_t depth = blamed; depth < MIN(stack->depth, blamed + MAX_NAMELESS_FRAMES); depth++) {
        if (print_frame(writing, out, stack->frames[depth]))
            break;
    }
}

/* An entry with no frame of its own would match every stack. */
static void add_entry(struct writing *writing, const char *title, const char *kind,
                      const struct profile_stack *stack, bool names_heap_call)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    size_t count = interner_count(&writing->written);

    if (stack->depth) {
        uint32_t blamed = stack->frames[folding_blame(writing->folding, stack)];
        const char *module = writing->profile->frames.items[blamed].module;

        fprintf(out, "{\n   %s in ", title);
        text_print(out, folding_name(writing->folding, blamed)
                            ?: path_basename(module ?: "generated code"));
        fprintf(out, "\n   %s\n", kind);
        print_frames(writing, out, stack, names_heap_call);
        fputs("}\n", out);
    } else {
        fprintf(out, "# A %s has no stack, and cannot be suppressed.\n", title);
    }

    AUTO_FREE char *entry = text_buffer_close(&buffer);
    if (interner_add(&writing->written, entry, strlen(entry)) == count)
        fprintf(writing->out, "\n%s", entry);
}

#define LEAK_OF_KINDS(kinds) "memtrace:leak\n   match-leak-kinds: " kinds

/* What a lost block holds is suppressed with it, and needs no entry. */
static void add_sites(struct writing *writing, const struct profile_process *process,
                      const struct conditions *conditions)
{
    AUTO_FREE uint64_t *gains =
        conditions->is_wanted[CONDITION_GROWTH]
            ? site_weights(writing->folding,
                           &(struct ranking_request){writing->profile, process, STORAGE_OWN,
                                                     SORT_GROWTH, GROUP_LINE})
            : NULL;
    bool takes_possible = conditions->counts_possible || !conditions_are_given(conditions);

    VECTOR_FOR_EACH(site, &process->sites) {
        const struct amount *amounts = site->scan.amounts;
        bool is_of_heap = site->storage == STORAGE_MALLOC;

        if (gains && gains[site - process->sites.items])
            add_entry(writing, "growth", LEAK_OF_KINDS("all"), &site->stack, is_of_heap);
        else if (amounts[REACH_LOST].blocks)
            add_entry(writing, "leak", LEAK_OF_KINDS("definite,indirect,possible"), &site->stack,
                      is_of_heap);
        else if (takes_possible && amounts[REACH_POSSIBLE].blocks)
            add_entry(writing, "possible leak", LEAK_OF_KINDS("possible"), &site->stack,
                      is_of_heap);
    }
}

void suppression_file_write(FILE *out, const struct profile *profile,
                            const struct text_options *options)
{
    struct folding_options short_names = {.wrappers = options->folding.wrappers};
    struct writing writing = {out, profile, .folding = folding_create(profile, &short_names),
                              .matcher.profile = profile};

    fputs("# Known leaks and findings, for memtrace --suppressions. Delete an entry once it is "
          "fixed.\n",
          out);
    VECTOR_FOR_EACH(process, &profile->processes) {
        add_sites(&writing, process, &options->conditions);
        VECTOR_FOR_EACH(finding, &process->findings) {
            const char *name = finding_kind_names[finding->figures.kind];
            AUTO_FREE char *kind = string_format("memtrace:%s", name);

            add_entry(&writing, name, kind, profile_finding_stack(finding),
                      stack_rule_names_heap_call(finding));
        }
    }
    interner_free(&writing.written);
    rule_matcher_free(&writing.matcher);
    folding_destroy(writing.folding);
}
