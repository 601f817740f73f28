/*
 * capture/ decides which processes are traced, ties each to the source that sees its calls, and
 * hands their events to a sink. It also chooses the moments at which they are paused for a scan.
 *
 * Its parts, each of which uses only those above it:
 *
 * recording.h                 what all parts share: the options, the source, the sink and the clock
 * process.h, roster.h         one process, and all of them
 * gating.h, overlap.h         a gate that records, and the calls that probes see too
 * calls.h, probing.h          a process's events, and its modules
 * skipping.h, stragglers.h    the programs that are left out; those that outlive a command
 * discovery.h, lifecycle.h    the processes that a selection means; forks, execs and exits
 * admission.h, overhead.h     taking processes in, and letting go of costly ones
 * residence.h, offspring.h    resident memory; the children that were there before
 * handover.h                  moving a process from its probes to the gate
 * scanning.h, supervision.h   pauses; tracee stops
 *
 * lone_pause.h stands apart: it pauses a process with no capture.
 *
 * One thread makes the calls from capture_launch or capture_attach up to capture_finish. A launched
 * command is ptraced until that thread ends.
 */
#pragma once

#include "capture/idle_objects.h"
#include "capture/options.h"
#include "capture/sink.h"
#include "control/launch.h"

struct capture;

struct capture *capture_create(const struct capture_options *options, source_opener *open_source,
                               const struct capture_sink *sink, struct error *error);
void capture_destroy(struct capture *capture);

bool capture_launch(struct capture *capture, struct launch *launch, struct error *error);
bool capture_attach(struct capture *capture, uint32_t pid, struct error *error);
/* The next steps attach to the descendants that it has now, as far as the options allow. */
void capture_attach_children(struct capture *capture, uint32_t pid);
/* Attaches in one of the next steps. A process that cannot be traced is listed as skipped. */
void capture_offer(struct capture *capture, uint32_t pid);
const skipped_list *capture_skipped(const struct capture *capture);
/* The programs that --only and --skip have left out. */
const string_list *capture_unchosen(const struct capture *capture);
/* Frees the facts of a process that has ended. */
void capture_forget(struct capture *capture, const struct process_facts *facts);

idle_objects capture_find_idle_objects(struct capture *capture);
/* Closes those that have stayed idle since. No other thread may be using any object. */
void capture_release_objects(struct capture *capture, const idle_objects *idle);

/* Waits a short while for work and does it. Fails if a launched command cannot be probed. */
bool capture_step(struct capture *capture, struct error *error);
/* Delivers everything that has happened so far. */
void capture_catch_up(struct capture *capture);
/* Pauses each process for the sink to scan. After a final scan a process sends no more events. */
void capture_scan(struct capture *capture, bool is_final);
/*
 * Asks for a match stop, in the call of an event that `is_held`. Once the thread is there, the
 * caller must finish the capture, which leaves the process stopped.
 */
void capture_stop_at_match(struct capture *capture, uint32_t tid);
bool capture_is_at_match(const struct capture *capture);
/* Whether memtrace's memory budget is spent, so that every process has been let go. */
bool capture_has_run_out(const struct capture *capture);
size_t capture_process_count(const struct capture *capture);
/* Whether a process is left that the run is to wait for. */
bool capture_has_work(const struct capture *capture);
/* Ends recording, delivers what is left, and begins to remove the probes. */
void capture_finish(struct capture *capture);

uint64_t capture_elapsed_ns(const struct capture *capture);
const struct stack_store *capture_stacks(const struct capture *capture);
/* Adds a note for each limit that the run as a whole has reached. */
void capture_describe_limits(const struct capture *capture, string_list *notes);

/* Any thread may make these calls. */
void capture_wake(struct capture *capture);
void capture_wait_unprobed(struct capture *capture);
/* When the launched command was last sent `signal`, on the monotonic clock, or 0. */
uint64_t capture_command_signalled_ns(const struct capture *capture, int signal);
