/*
 * control/ starts a command, and makes a target's threads wait. It is the only user of ptrace.
 *
 * There are four ways in which a thread comes to wait, and each has its own word in the code:
 *
 * tracee stop  ptrace has stopped one thread, which waits until its tracer resumes it. The kernel
 *              does that at a signal, a new task, an exec and an exit. See supervisor.h.
 * hold         The source of events wants one thread to wait, and sends it a signal that means
 *              nothing to the program. That leads to a tracee stop. See holds.h.
 * pause        All threads of a process are kept still while a scan reads its memory. It is made of
 *              holds, and leaves alone the threads that wait in system calls. See pause.h.
 * match stop   A watch with `--on-match stop` has picked a call. The thread is held there, and
 *              memtrace then leaves the process stopped by SIGSTOP, for a debugger.
 *
 * One thread can also be sent on an errand, to make a few system calls for memtrace. See errand.h.
 *
 * A process whose threads memtrace ptraces from its start on is "supervised".
 */
#pragma once
