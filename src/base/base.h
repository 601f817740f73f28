/*
 * base/ has what any program might need, and knows nothing of processes, heaps or profiles.
 *
 * failures    error.h, and shortage.h for running out of descriptors
 * memory      memory.h, arena.h, and budget.h, which limits all of memtrace's memory
 * containers  vector.h, word_map.h, interner.h, span.h; shared_array.h and shared_map.h are copied
 *             piece by piece when one of their owners writes
 * numbers     whole.h
 * text        text.h, units.h, json_reader.h, json_writer.h
 * files       output.h and safe_path.h for writing; file_view.h for the paths that a target names
 * the system  clock.h, user.h, capabilities.h
 * long work   progress.h
 */
#pragma once
