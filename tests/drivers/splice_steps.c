/*
 * Splices the gate into a command and restores it, as memtrace does, and is killed after the first
 * step that changes anything. Then it does so with a fresh command and the second step, and so on.
 * After each death the command must go on, and a later splice must leave all its code as it was.
 *
 * The command says "ready", and answers each line with "done". This prints the number of steps.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "source/gate/splice.h"
#include "source/gate/survey.h"

struct command {
    pid_t pid;
    FILE *input;
    FILE *output;
};

static long steps_left; /* 0 for no limit */
static long step_to_die_at;

static long count_step(long result)
{
    if (steps_left && !--steps_left)
        kill(getpid(), SIGKILL);
    return result;
}

/* These two take the place of libc's for all of memtrace's code. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return count_step(syscall(SYS_pwrite64, fd, buf, n, offset));
}

long ptrace(enum __ptrace_request request, ...)
{
    va_list arguments;

    va_start(arguments, request);

    pid_t tid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *);
    long result = syscall(SYS_ptrace, request, tid, address, va_arg(arguments, void *));
    bool only_looks = request == PTRACE_GETSIGINFO || request == PTRACE_GET_SYSCALL_INFO;

    va_end(arguments);
    /* A stop has been reached once it can be looked at. */
    return only_looks && (result < 0 || request == PTRACE_GETSIGINFO) ? result : count_step(result);
}

static void check(bool condition, const char *failure)
{
    if (condition)
        return;
    printf("after step %ld: %s\n", step_to_die_at, failure);
    exit(1);
}

static void expect(const struct command *command, const char *line)
{
    char seen[64];

    check(fgets(seen, sizeof(seen), command->output) && strcmp(seen, line) == 0,
          "the command has failed");
}

static void ask(const struct command *command)
{
    check(fputc('\n', command->input) != EOF && fflush(command->input) == 0, "the command is gone");
    expect(command, "done\n");
}

static struct command start(char **words)
{
    int input[2];
    int output[2];

    check(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "no pipe");

    struct command command = {fork(), fdopen(input[1], "w"), fdopen(output[0], "r")};
    if (command.pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execvp(words[0], words);
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    expect(&command, "ready\n");
    return command;
}

static void check_code(const struct code_map *code)
{
    VECTOR_FOR_EACH(module, &code->modules) {
        const struct segment *segment =
            gate_survey_is_allocator(module) ? module->object->code.items : NULL;
        size_t size = segment ? segment->size : 0;
        AUTO_FREE char *present = memory_zeroed(size + 1, 1);
        AUTO_FREE char *stored = memory_zeroed(size + 1, 1);

        if (!segment)
            continue;
        proc_read_memory(code->tid, module->bias + segment->address, present, size);
        machine_code_read(object_code(module->object), segment->address, stored, size);
        check(memcmp(present, stored, size) == 0, "a byte of code has not been restored");
    }
}

static void splice_and_restore(const struct command *command, struct code_map *code, bool asks)
{
    struct splice_request request = {
        (uint32_t)command->pid, code, {4096, 1, false}, .wants_all = true};
    struct splice *splice = splice_create();
    struct error error;

    check(splice_update(splice, &request, &error) == SPLICE_DONE, error.message);
    if (asks)
        ask(command);
    splice_destroy(splice, request.pid);
}

/* Returns whether the splice was killed. */
static bool run_once(char **words, struct object_store *objects)
{
    struct command command = start(words);
    struct code_map code = {objects, proc_read_file_view((uint32_t)command.pid),
                            .tid = (uint32_t)command.pid};
    int status;

    code_map_read_present(&code);
    gate_survey_take(&code, NULL);

    pid_t splicer = fork();
    if (splicer == 0) {
        steps_left = step_to_die_at;
        splice_and_restore(&command, &code, false);
        _exit(0);
    }
    check(waitpid(splicer, &status, 0) == splicer && (!status || status == SIGKILL),
          "the splice has failed");
    ask(&command);
    splice_and_restore(&command, &code, true);
    ask(&command);
    check_code(&code);
    kill(command.pid, SIGKILL);
    waitpid(command.pid, NULL, 0);
    fclose(command.input);
    fclose(command.output);
    if (code.spliced.object)
        object_store_release(objects, code.spliced.object);
    code_map_free(&code);
    file_view_drop(code.files);
    return status != 0;
}

int main(int argc, char **argv)
{
    static const struct probe_policy policy = {.sampling = true};
    struct object_store objects = {.policy = &policy};

    check(argc > 1, "give a command");
    signal(SIGPIPE, SIG_IGN);
    for (step_to_die_at = 1; run_once(argv + 1, &objects); step_to_die_at++)
        continue;
    printf("%ld steps\n", step_to_die_at - 1);
    object_store_free(&objects);
    return 0;
}
