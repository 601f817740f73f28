#include "trace/inspector.h"

#include "base/clock.h"
#include "base/units.h"
#include "capture/lone_pause.h"
#include "capture/target.h"
#include "inspect/core_image.h"
#include "inspect/live_image.h"
#include "proc/cgroup.h"
#include "resident/joint_scan.h"
#include "source/bare/bare.h"
#include "source/uprobes/machine.h"
#include "source/uprobes/uprobes.h"
#include "stack/mapped_files.h"
#include "trace/look_notes.h"

enum {
    FIRST_OLDER_SITE = 1,
    NOTICEABLE_BYTES = 128 << 20,
};

struct inspecting {
    const struct inspector_options *options;
    struct look_hints hints;
    struct profile_process process;
    struct scan_result result; /* whose look is there without a scan too */
};

static struct look take_look(const struct inspecting *inspecting, const struct process_image *image,
                             uint32_t tid, bool is_for_scan)
{
    return look_take(
        &(struct look_request){image, tid, &inspecting->hints, .wants_older = true, is_for_scan});
}

/* `tid` is 0 for a core. */
static void read_for_scan(struct inspecting *inspecting, struct process_image *image, uint32_t tid)
{
    struct scan_result *result = &inspecting->result;
    struct memory_reader reader = image->memory;
    block_list blocks = {0};

    scan_result_free(result);
    result->look = take_look(inspecting, image, tid, true);
    if (!result->look.lists_older)
        return;

    const span_list none = {0};
    struct scan_plan plan = joint_scan_plan(
        &result->look, &(struct inspection){image, &(struct side_stacks){0}, &(address_list){0}},
        (struct heap_knowledge){&none, &none, &(mapping_list){0}, .whole_heap_known = false},
        &blocks, FIRST_OLDER_SITE);

    reader.progress = inspecting->options->progress;
    progress_begin(reader.progress, "scanning memory", blocks.count);
    result->scan = scan_read(&blocks, &plan, &reader, false);
    progress_end(reader.progress);
    result->scan->first_older = FIRST_OLDER_SITE;
    vector_append(&result->modules, image->code->modules.items, image->code->modules.count);
    free(inspecting->process.facts.unread);
    inspecting->process.facts.unread = string_copy(image->unread);
    scan_plan_free(&plan);
    vector_free(&blocks);
}

static void read_paused(void *context, struct process_image *image)
{
    read_for_scan(context, image, image->code->tid);
}

static bool has_glibc(const struct look_hints *hints)
{
    VECTOR_FOR_EACH(home, &hints->homes) {
        if (strcmp(home->name, "glibc") == 0)
            return true;
    }
    return false;
}

/* If that fails, the facts say why, and the look from before stays. */
static void scan_live(struct inspecting *inspecting, const struct code_map *code)
{
    const struct inspector_options *options = inspecting->options;
    struct look unpaused = inspecting->result.look;
    struct error error;
    struct lone_pause pause = {.open_source = machine_can_trace(&error) ? uprobes_open : bare_open,
                               .request = {.pid = options->pid,
                                           .has_glibc = has_glibc(&inspecting->hints),
                                           .limit_ns = options->max_pause_ns,
                                           .interruptions = options->interruptions},
                               .code = code,
                               .read = read_paused,
                               .context = inspecting};

    if (unpaused.resident.total >= NOTICEABLE_BYTES) {
        AUTO_FREE char *news = string_format("pausing %s (pid %u) to scan %s; Ctrl-C resumes it",
                                             inspecting->process.facts.comm, options->pid,
                                             format_size(unpaused.resident.total).text);

        options->on_notice(news);
    }
    inspecting->result.look = (struct look){0};
    if (lone_pause_run(&pause, &error) && inspecting->result.look.resident.is_known) {
        inspecting->result.pause_ns = pause.paused_ns;
        look_free(&unpaused);
        return;
    }
    process_note_scan(&inspecting->process.facts, error.message);
    scan_result_free(&inspecting->result);
    inspecting->result.look = unpaused;
}

static struct profile *make_profile(struct inspecting *inspecting)
{
    struct profile *profile = profile_create();
    struct profile_process *process = &inspecting->process;
    struct scan_result *result = &inspecting->result;
    struct symbolizer *symbolizer = symbolizer_create(NULL);
    wanted_names names = {0};

    VECTOR_FOR_EACH(home, &inspecting->hints.homes)
        string_list_add_once(&process->facts.allocators, home->name);
    if (process->facts.scan_asked && !result->scan && !process_scan_failure(&process->facts))
        process_note_scan(&process->facts, "no block of glibc's heap could be listed");
    if (result->scan) {
        scan_result_judge(result, inspecting->options->progress);
        scan_result_drop_graph(result);
        scan_notes_copy(profile, process, result, NULL, &names);
    }
    look_notes_copy_older(profile, process, &result->look.older, result->scan ? result : NULL,
                          &names);
    scan_notes_name(profile, &names, symbolizer);
    process->resident.end = resident_copy(&result->look.resident);
    process->figures.rss_bytes = process->resident.end.total;
    process->facts.omits_via = true;
    profile->is_inspection = true;
    profile_set_duration(profile, 0);
    vector_push(&profile->processes, *process);
    *process = (struct profile_process){0};
    symbolizer_destroy(symbolizer);
    vector_free(&names);
    return profile;
}

static struct process_facts facts_of_live(uint32_t pid, const struct code_map *code)
{
    AUTO_FREE char *cgroups = proc_read(code->tid, "cgroup", NULL);
    struct proc_status status = {0};
    struct process_facts facts = {.pid = pid,
                                  .comm = proc_read_comm(pid) ?: string_copy("?"),
                                  .command = proc_read_command(code->tid),
                                  .has_user = code->files != NULL,
                                  .uid = code->files ? code->files->uid : 0,
                                  .gid = code->files ? code->files->gid : 0};

    proc_read_status(pid, &status);
    facts.parent_pid = status.parent_pid;
    if (cgroups)
        cgroup_describe(cgroups, &facts);
    return facts;
}

static bool is_not_interrupted(void *inspecting)
{
    return !interruptions_so_far(((struct inspecting *)inspecting)->options->interruptions);
}

static bool look_at_live(struct inspecting *inspecting, const struct code_map *code,
                         struct error *error)
{
    uint32_t pid = inspecting->options->pid;
    struct process_image *image = live_image_open(
        &(struct live_image_request){code->tid, .code = code, is_not_interrupted, inspecting},
        error);

    if (!image)
        return error_prefix(error, "cannot inspect process %u: ", pid);
    inspecting->result.look = take_look(inspecting, image, code->tid, false);

    bool is_whole = inspecting->result.look.resident.is_known && !live_image_is_gone(image);

    if (!is_not_interrupted(inspecting))
        error_set(error, "interrupted");
    else if (live_image_lacks_memory(image))
        error_set(
            error,
            "inspecting process %u needs more memory than memtrace may use; raise --max-memory",
            pid);
    else if (!is_whole)
        error_set(error,
                  "process %u ended or called exec while it was being inspected; give the pid of a "
                  "running one",
                  pid);
    live_image_close(image);
    return is_whole;
}

static struct profile *inspect_live(struct inspecting *inspecting, struct error *error)
{
    const struct inspector_options *options = inspecting->options;

    if (!target_check_process(options->pid, error))
        return NULL;

    struct mapped_files *files = mapped_files_open(options->pid, NULL);
    struct profile *profile = NULL;

    inspecting->hints = look_hints_gather(&files->code);
    inspecting->process.facts = facts_of_live(options->pid, &files->code);
    inspecting->process.facts.scan_asked = options->scans;
    if (look_at_live(inspecting, &files->code, error)) {
        if (options->scans && inspecting->result.look.older.classes.count)
            scan_live(inspecting, &files->code);
        profile = make_profile(inspecting);
    }
    mapped_files_close(files);
    return profile;
}

static struct process_facts facts_of_core(const struct core_facts *core)
{
    return (struct process_facts){.pid = core->pid,
                                  .parent_pid = core->parent_pid,
                                  .comm = string_copy(core->comm),
                                  .command = string_list_copy(&core->command),
                                  .has_user = true,
                                  .uid = core->uid,
                                  .gid = core->gid,
                                  .ending = ENDING_UNKNOWN,
                                  .scan_asked = true,
                                  .notes = string_list_copy(&core->notes)};
}

static struct profile *inspect_core(struct inspecting *inspecting, struct error *error)
{
    struct process_image *image = core_image_open(inspecting->options->core_path, error);
    struct profile *profile = NULL;

    if (!image)
        return NULL;
    inspecting->hints = look_hints_gather(image->code);
    inspecting->process.facts = facts_of_core(core_image_facts(image));
    if (core_image_facts(image)->is_whole) {
        read_for_scan(inspecting, image, 0);
    } else {
        inspecting->result.look = take_look(inspecting, image, 0, false);
        process_note_scan(&inspecting->process.facts, "what the core lacks may hold any block");
    }
    if (inspecting->result.look.resident.is_known && !image_should_stop(image))
        profile = make_profile(inspecting);
    else
        error_set(error, "%s could not be read to its end; check the file, or raise --max-memory",
                  inspecting->options->core_path);
    core_image_close(image);
    return profile;
}

struct profile *inspector_run(const struct inspector_options *options, struct error *error)
{
    struct inspecting inspecting = {.options = options};
    struct profile *profile =
        options->core_path ? inspect_core(&inspecting, error) : inspect_live(&inspecting, error);

    scan_result_free(&inspecting.result);
    profile_process_free(&inspecting.process);
    look_hints_free(&inspecting.hints);
    return profile;
}
