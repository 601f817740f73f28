/* Two functions that do nothing, on whose first instructions memtrace times a uprobe's trap. */
#pragma once

/* The kernel emulates the first instruction of this one, and single-steps that of the next. */
void arch_opens_emulated(void);
void arch_opens_stepped(void);
