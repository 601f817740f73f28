/*
 * analysis/ works out from profiles what the reports and the live view show. It writes no output.
 *
 * - Stacks: wrappers, short_name and folding choose the frame to blame and its name. stack_tree and
 *   call_tree merge stacks.
 * - Sites: grouping and annotated rank them, and verdicts divides their bytes into lost,
 *   growing and steady. coverage says how much the trace has missed.
 * - Changing a profile: programs leaves processes out, and filter sites. suppressions excuses known
 *   leaks, with suppression_files and stack_rules. balance settles growth against resident memory,
 *   with line_gains, replacement and resemblance.
 * - workers merges the like children of one process.
 * - Several profiles: diff and pairing compare two, and activity follows those of a live run.
 * - conditions decides --fail-on, and failures lists what is to blame.
 * - block_nesting finds which blocks lie inside which.
 */
#pragma once
