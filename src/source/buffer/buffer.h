/*
 * source/buffer/ reads what a process's gate has written to the buffer of wire/buffer.h, and gives
 * it to a host as a source does. It needs only the memory, and trusts none of it.
 *
 * merge.h         takes the records out of the lanes, in order, and gives the chunks back
 * rule_copy.h     the unwind rules that the gate walks by
 * lane_stacks.h   a record's return addresses become a stack
 * waiters.h       the threads that wait in the gate
 * reader.h        a record becomes a call of the host
 * keeper.h        the thread by which the gate wakes memtrace, and learns of its death
 */
#pragma once
