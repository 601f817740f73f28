/*
 * Keeps a launched command off the terminal while the screen is up. Its output goes to a file, not
 * a pipe, so the command neither blocks nor dies if memtrace does.
 */
#pragma once

#include "base/error.h"
#include "base/user.h"
#include "run/say.h"

struct command_output {
    char *path; /* NULL if there is none */
    int file;
    int no_input;
    off_t replayed;
    bool is_kept; /* the file stays, since not all of it was replayed */
    say_function *say;
};

bool command_output_open(struct command_output *output, const struct user *owner, say_function *say,
                         struct error *error);
/* What the command gets in place of stdin, stdout and stderr: -1 for one that is no terminal. */
void command_output_streams(const struct command_output *output, int streams[3]);
/* Copies what is new to the terminal, or if that is much, says where it is. */
void command_output_replay(struct command_output *output);
/* The file stays if it may be written to again. */
void command_output_close(struct command_output *output, bool in_use);
