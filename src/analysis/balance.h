/*
 * Makes the growth of a process's lines agree with its resident memory, and notes what they leave
 * unexplained. docs/verdicts.md has the steps.
 */
#pragma once

#include "analysis/folding.h"

/* It starts zeroed, and serves the profiles of one run in turn. */
struct balance {
    struct folding *folding;
};

/* Also says which site each class of older blocks resembles. */
void balance_settle(struct balance *balance, struct profile *profile);
void balance_free(struct balance *balance);
