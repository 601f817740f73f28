# What the build needs on x86-64. The Makefile includes this file of the compiler's port.

DEBIAN_ARCH := amd64
PORT_LIBRARIES := -lZydis

# Intel's Skylake cores decode a branch that crosses 32 bytes anew each time, at 2 ns for a pair.
ASSEMBLER_PREFIX := -Wa,
TO_ASSEMBLER := $(if $(findstring clang,$(shell $(CC) --version)),,$(ASSEMBLER_PREFIX))
PORT_GATE_CFLAGS := $(TO_ASSEMBLER)-mbranches-within-32B-boundaries
PORT_SPLICED_CFLAGS := -mgeneral-regs-only -fcf-protection=none -mprfchw $(PORT_GATE_CFLAGS)

PORT_FIXTURES := bare-32
