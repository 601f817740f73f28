/* The options that shape a report, which every command that prints one shares. */
#pragma once

#include "analysis/programs.h"
#include "analysis/suppressions.h"
#include "cli/cli.h"
#include "report/text_report.h"

/* A command's own keys start here. */
enum {
    FIRST_COMMAND_KEY = 512
};

struct view_options {
    struct program_choice programs;
    struct suppressions suppressions;
    struct text_options text;
    bool has_storage; /* from the command line */
};

extern const struct argp_option view_option_table[];

static inline bool view_options_has(int key)
{
    return key == 'q' || (key > UINT8_MAX && key < FIRST_COMMAND_KEY);
}

bool view_options_handle(struct view_options *options, int key, const char *value,
                         struct error *error);
void view_options_free(struct view_options *options);

/* Prints why, and returns the exit status. Frees the reasons. */
int view_options_conclude(enum outcome outcome, string_list *reasons);
/* The same for the conditions on one profile. */
int view_options_judge(const struct view_options *options, const struct profile *profile);
