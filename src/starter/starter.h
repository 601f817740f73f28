/*
 * starter/ is the small static program that stands for memtrace in the tarball. It runs the real
 * one with the loader and the libraries that lie beside it. This header has what the two agree on.
 */
#pragma once

/* In the folder that has the starter. The loader's name becomes the name of the process. */
#define STARTER_NAME "memtrace"
#define STARTER_LIBRARIES "lib"
#define STARTER_LOADER STARTER_LIBRARIES "/memtrace"
#define STARTER_PROGRAM STARTER_LIBRARIES "/memtrace.program"

/* It is put before each of the loader's variables, which are meant for the host's programs. */
#define STARTER_HIDING "MEMTRACE_HIDDEN_"
