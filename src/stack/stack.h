/*
 * stack/ turns the addresses of a process into frames and stacks that are known by small ids.
 *
 * code_map.h       which file lies where in one process
 * mapped_files.h   the same for a process that is not being traced
 * address_space.h  the unwind rules of one process, to which its source subscribes
 * generated_code.h the frames in code that a runtime has made, named from its perf_map.h
 * runtimes.h       which runtime a process has
 * unwinder.h       walks a stack by those rules
 * stack_store.h    each frame and each stack of a run, stored once
 * python_*.h       where a process has its interpreter, the names and lines of its frames, and how
 *                  those join a native stack
 * call_stack.h     what a stack says about the call that it led to
 * heap_calls.h     whether that was of malloc or of new, of free or of delete
 */
#pragma once
