/*
 * How a stub calls the spliced gate, which stub.c and gate_entry.c must agree on. The stub steps
 * over the red zone and calls. At the return address lie, in this order:
 *
 * - the instructions that let the function run on
 * - a jump to those that return from it
 * - struct spliced_site
 */
#pragma once

#define STUB_RESUME_BYTES 13
#define STUB_SITE_OFFSET 18

/* The gate saves the registers in the order of their numbers. The flags and its return follow. */
#define STUB_SAVED_WORDS 18

/* This far past the gate's entry is a quicker one, which does not save the flags. */
#define STUB_QUICK_ENTRY 512
