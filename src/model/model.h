/*
 * model/ has the plain types that every stage shares, and the arithmetic on them. It does no I/O.
 *
 * event.h          what happened in a process, which is the input of a ledger
 * occurrence.h     what a ledger tells a watch
 * fields.h         the tables of the numeric fields of a process and of a site
 * figures.h        the structs that hold those fields, and their sums
 * process_facts.h  what is known of a process apart from its memory
 * program_choice.h which programs --only and --skip take
 * frame_kind.h     what sort of code a frame is in
 * heap_call.h      which of the heap's functions a program has called
 * labels.h         the names that a program gives its blocks
 * listed_block.h   live blocks, as a ledger lists them for a scan
 * graph.h          those blocks and the pointers between them
 * estimate.h       what sampled blocks stand for
 * growth.h         whether a site keeps growing
 * resident.h       where a process's resident memory is
 * timeline.h       memory over time
 */
#pragma once
