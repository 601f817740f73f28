# What the build needs on arm64. The Makefile includes this file of the compiler's port.

DEBIAN_ARCH := arm64
PORT_LIBRARIES := -lcapstone

# A fused multiply and add would round otherwise than on x86-64, and a dump must read the same.
PORT_CFLAGS := -ffp-contract=off

# The spliced gate has no libgcc to choose its atomics, and its pages ask for no landing pads.
PORT_SPLICED_CFLAGS := -mgeneral-regs-only -mno-outline-atomics -mbranch-protection=none

# The fixtures sign their return addresses, as Debian 13's programs do.
PORT_FIXTURE_FLAGS := -mbranch-protection=standard
PORT_FIXTURES := arm64 arm64-v8.3
