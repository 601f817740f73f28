/*
 * trace/ runs the tracing thread, and makes profiles of what that has recorded.
 *
 * tracer.h          the interface: one capture, with a ledger for each of its processes
 * traced_process.h  a process's ledger and latest scan
 * lookout.h         when its resident memory is looked at; look_job.h is one such look
 * retention.h       limits how many ended processes are kept
 * snapshot.h        copies the ledgers for a profile, with namer.h, scan_notes.h and look_notes.h
 * inspector.h       makes a profile of a process or a core with no trace at all
 * watcher.h         carries out the watches
 * forerunner.h      opens debug files while a command still runs
 * releaser.h        closes the files that no process uses any more
 */
#pragma once
