/*
 * analysis/ works out from profiles what the reports and the live view show. It writes no output.
 *
 * - Stacks: wrappers, short_name and folding choose the frame to blame and its name. stack_tree and
 *   call_tree merge stacks.
 * - Sites: grouping and annotated rank them, and verdicts divides their bytes into lost,
 *   growing and steady. coverage says how much the trace has missed.
 * - Changing a profile: filter leaves sites out, suppressions excuses known leaks, and balance
 *   settles growth against resident memory, with line_gains, replacement and resemblance.
 * - workers merges the like children of one process.
 * - Several profiles: diff and pairing compare two, and activity follows those of a live run.
 * - conditions decides --fail-on, and block_nesting finds which blocks lie inside which.
 */
#pragma once
