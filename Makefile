# `make` builds build/memtrace and the gate. It installs no packages: scripts/setup does that.

BUILD ?= build
PREFIX ?= /usr/local
ZSH_FOLDER ?= site-functions
CLANG ?= clang
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
LD := $(shell $(CC) -print-prog-name=ld)
PKG_CONFIG ?= pkg-config
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g -flto=auto

# A newer compiler's new warning must not stop a user's build. CI sets WERROR=-Werror.
WERROR ?=

include src/arch/$(ARCH)/port.mk

WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wundef
PACKAGES := libbpf libdw libelf zlib liblzma libzstd libprotobuf-c ncursesw libmicrohttpd
# gcc 12 can base a loop's addresses on zero, and then drop its stores as if they went through NULL.
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -fno-delete-null-pointer-checks $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes \
	-Isrc -Iinclude -isystem $(BUILD)/bpf -isystem $(BUILD)/generated -pthread $(PORT_CFLAGS)
LIBRARIES = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(PORT_LIBRARIES) -liberty -lm -pthread
# For BPF, clang does not look where Debian keeps the kernel's <asm/types.h>.
BPF_FLAGS := -target bpf -O2 -g -Wall -Wextra $(WERROR) -Wno-unused-parameter -Wno-sign-compare \
	-D__TARGET_ARCH_$(ARCH) -Ibpf -Isrc -Ivmlinux -idirafter /usr/include/$(shell uname -m)-linux-gnu

GATE_SOURCES := $(wildcard src/gate/*.c src/gate/*/*.c src/arch/$(ARCH)/gate_*.c)
SPLICED_ONLY := $(addprefix src/gate/,spliced.c sampler.c awaited.c python_hooks.c freestanding.c) $(wildcard src/gate/*/*.c) \
	src/arch/$(ARCH)/gate_entry.c
GATE_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(SPLICED_ONLY),$(GATE_SOURCES)))
SPLICED_OBJECTS := $(patsubst %.c,$(BUILD)/spliced/%.o,$(SPLICED_ONLY) src/gate/sampling.c \
	src/gate/settings.c src/arch/$(ARCH)/gate_probe.c)
SOURCES := $(filter-out $(GATE_SOURCES) src/trial/% src/starter/%,$(wildcard src/*/*.c src/ledger/*/*.c src/resident/*/*.c src/source/*/*.c src/arch/$(ARCH)/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/generated/pprof.pb-c.o
PPROF_HEADER := $(BUILD)/generated/pprof.pb-c.h
PAGE_STYLES := $(patsubst %,src/page/%.css,theme layout evidence charts tables widths)
PAGE_SCRIPTS := $(patsubst %,src/page/%.js,elements words patch memo view stacks call-tree flame \
	chart table stack-words stack-list header profile timeline sizes annotations resident processes \
	findings sites cards report-flame report diff run-end live start)
SKELETON := $(BUILD)/bpf/memtrace.skel.h

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all objects check-circles install deb tarball dist clean

all: $(BUILD)/memtrace $(BUILD)/libmemtrace-gate.so

objects: $(OBJECTS) $(GATE_OBJECTS)

# The gate defines malloc and free, so it is checked apart from the code that calls libc's.
check-circles: objects
	@scripts/check-circles $(OBJECTS)
	@scripts/check-circles $(GATE_OBJECTS)

$(BUILD)/memtrace: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

# The gate runs inside other programs, so it gets flags of its own and never a sanitizer. Without
# -fno-builtin the compiler could turn its functions into calls to themselves.
GATE_CFLAGS ?= -O2 -g -flto -falign-functions=64 $(PORT_GATE_CFLAGS)
$(GATE_OBJECTS): override CFLAGS = $(GATE_CFLAGS) -fPIC -fno-builtin -fno-plt -fvisibility=hidden

$(BUILD)/src/arch/$(ARCH)/gate_probe.o: override CFLAGS += -fno-lto

$(BUILD)/libmemtrace-gate.so: $(GATE_OBJECTS)
	$(CC) $(GATE_CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,now,-z,nodelete,-z,defs -o $@ $^

# The spliced gate has no libc and no loader, and must leave the vector registers alone.
$(BUILD)/spliced/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) -DGATE_IS_SPLICED -O2 -fPIE -ffreestanding -fno-stack-protector -fno-strict-aliasing \
		-fasynchronous-unwind-tables $(PORT_SPLICED_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/generated/spliced-gate: $(SPLICED_OBJECTS) src/gate/spliced.lds src/wire/spliced_layout.h
	@mkdir -p $(@D)
	$(CC) -E -P -x assembler-with-cpp -Isrc -o $(BUILD)/spliced/script src/gate/spliced.lds
	$(LD) -static -pie --no-dynamic-linker --eh-frame-hdr -z max-page-size=65536 \
		-T $(BUILD)/spliced/script -o $@ $(SPLICED_OBJECTS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# The skeleton counts as a system header, which -MMD leaves out.
$(BUILD)/src/source/uprobes/programs.o: $(SKELETON)

$(BUILD)/bpf/memtrace.bpf.o: bpf/memtrace.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(SKELETON): $(BUILD)/bpf/memtrace.bpf.o
	$(BPFTOOL) gen object $(@D)/linked.o $<
	$(BPFTOOL) gen skeleton $(@D)/linked.o name memtrace_bpf > $@

$(PPROF_HEADER) $(PPROF_HEADER:.h=.c) &: src/report/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/pprof.pb-c.o: $(PPROF_HEADER:.h=.c)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/src/report/pprof.o: $(PPROF_HEADER)

# The page with its style and scripts in place, and a NUL where the data goes.
$(BUILD)/generated/page.html: src/page/frame.html $(PAGE_STYLES) $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed $(PAGE_STYLES:%=-e '/\/\* STYLE /r %') $(PAGE_SCRIPTS:%=-e '/\/\* SCRIPTS /r %') \
		-e 's/"DATA"/\x00/' $< > $@

# It runs with other libcs than this machine's, so it gets no flags that need one's support.
$(BUILD)/generated/trial-program: src/trial/exercise.c src/trial/trial.h
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -O1 -fno-builtin -s -o $@ $<

# These three have those files built in. Link-time optimization would assemble them elsewhere.
$(BUILD)/src/report/html_page.o: $(BUILD)/generated/page.html
$(BUILD)/src/cli/try_libc.o: $(BUILD)/generated/trial-program
$(BUILD)/src/source/gate/spliced_file.o: $(BUILD)/generated/spliced-gate
$(BUILD)/src/report/html_page.o $(BUILD)/src/cli/try_libc.o $(BUILD)/src/source/gate/spliced_file.o: \
	override CFLAGS += -fno-lto -I$(BUILD)/generated

TO = $(DESTDIR)$(PREFIX)

install: all
	install -D -m 755 $(BUILD)/memtrace "$(TO)/bin/memtrace"
	install -D -m 644 $(BUILD)/libmemtrace-gate.so "$(TO)/lib/libmemtrace-gate.so"
	install -D -m 644 include/memtrace.h "$(TO)/include/memtrace.h"
	install -D -m 644 packaging/memtrace.1 "$(TO)/share/man/man1/memtrace.1"
	install -D -m 644 packaging/completion.bash "$(TO)/share/bash-completion/completions/memtrace"
	install -D -m 644 packaging/completion.zsh "$(TO)/share/zsh/$(ZSH_FOLDER)/_memtrace"
	sed 's|/usr/bin/memtrace|$(PREFIX)/bin/memtrace|' packaging/memtrace.service | \
		install -D -m 644 /dev/stdin "$(TO)/lib/systemd/system/memtrace.service"
# The loader finds the gate by its bare name only through its cache.
	if [ -z "$(DESTDIR)" ] && [ "$(PREFIX)" = /usr/local ] && [ "$$(id -u)" = 0 ]; then /sbin/ldconfig; fi

$(BUILD)/starter: src/starter/starter.c src/starter/starter.h
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) -Os -static -s -o $@ $<

# The packages of every processor go to one folder. SYSROOT is set by scripts/cross.
DIST ?= $(BUILD)
PACKAGING = BUILD=$(BUILD) DIST=$(DIST) ARCH=$(ARCH) DEBIAN_ARCH=$(DEBIAN_ARCH) SYSROOT=$(SYSROOT) \
	VERSION=$(shell cut -s -d'"' -f2 src/base/version.h) STRIP=$(shell $(CC) -print-prog-name=strip)

deb: all
	+$(PACKAGING) packaging/make-deb

tarball: all $(BUILD)/starter
	$(PACKAGING) packaging/make-tarball

dist: deb tarball
	+$(if $(filter x86_64,$(ARCH)),scripts/cross DIST=$(DIST) deb tarball)

clean:
	rm -rf $(BUILD)

-include tests/tests.mk
-include $(OBJECTS:.o=.d) $(GATE_OBJECTS:.o=.d) $(SPLICED_OBJECTS:.o=.d) $(BUILD)/bpf/memtrace.bpf.d
