/*
 * How a stub calls the spliced gate, which stub.c and gate_entry.c must agree on. The stub pushes
 * x16 and x30, so the function's return address then lies at the call's slot. After its call comes
 * one jump, and then struct spliced_site. The gate's answer is in x16.
 */
#pragma once

#define STUB_SITE_OFFSET 4

/* The gate saves x0 to x30 in the order of their numbers, where x30 leads back into the stub. */
#define STUB_WORD_FLAGS 31
#define STUB_GATE_WORDS 32
#define STUB_WORD_SCRATCH 32
#define STUB_WORD_LINK 33
#define STUB_SAVED_WORDS 34
