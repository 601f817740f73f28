/*
 * source/gate/ is the tracer's side of the gate, whose reports reach memtrace through a uprobe or a
 * buffer.
 *
 * - survey.h tells which gate would see all of a process's blocks.
 * - carried.h wakes the preloaded gate that a process carries.
 * - splice.h puts a gate into a process. It plans with patch_plan.h, stub_places.h and
 *   stub_pages.h, maps with spliced_file.h, and shares the process with other memtraces by
 *   journal.h and claims.h.
 * - recorder.h gives a spliced gate a buffer, by recorder_room.h, and has it record.
 */
#pragma once
