/*
 * trace/ runs the tracing thread, and makes profiles of what that has recorded.
 *
 * tracer.h          the interface: one capture, with a ledger for each of its processes
 * traced_process.h  a process's ledger and latest scan
 * retention.h       limits how many ended processes are kept
 * snapshot.h        copies the ledgers, and then makes a profile with namer.h and scan_notes.h
 * watcher.h         carries out the watches
 * forerunner.h      opens debug files while a command still runs
 * releaser.h        closes the files that no process uses any more
 */
#pragma once
