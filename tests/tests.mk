# Unit tests, fixtures and the benchmark's programs. scripts/test and `make bench` use these.

UNIT_SOURCES := $(wildcard tests/unit/test_*.c tests/unit/$(ARCH)/test_*.c)
UNITS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: units sanitized fuzz fixtures native-fixtures cross-fixtures libc-fixtures soak test-vm test-distros bench

units: $(UNITS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O0 -g $(SANITIZERS)' all units

$(BUILD)/libmemtrace.a: $(filter-out %/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(UNITS): %: %.o $(BUILD)/libmemtrace.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

-include $(UNITS:=.d)

include tests/fuzz/fuzz.mk

# Fixtures are built as releases are: optimized, and without frame pointers.
F := $(BUILD)/fixtures
FIXTURE_FLAGS := -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -Wall -Wextra $(WERROR) -pthread -Iinclude \
	$(PORT_FIXTURE_FLAGS)
MUSL_CC ?= musl-gcc
FIXTURE_HEADER := tests/fixtures/fixture.h tests/fixtures/processor.h include/memtrace.h
FIXTURES := $(PORT_FIXTURES) bad_frees behaviour extensions folding folding-clang heap heap-static host \
	host-musl leaks leaks-static leaks-musl leaks-musl-static leaks-jemalloc leaks-tcmalloc \
	leaks-jemalloc-je leaks-jemalloc-rjem names-legacy names-v0 operators operators-jemalloc \
	operators-tcmalloc operators-mimalloc plugin-1.so plugin-2.so plugin-musl.so stacks stacks-O0 \
	stacks-clang stacks-split stacks-debug-frame stacks-musl tree reach reach-static reach-musl service service-legacy \
	sampled sampled-static sampled-musl plugin_cxx.so own_new annotated every_call.so tensors game \
	citizen chaos hoard overflow paused paused-musl roots roots-static held endings glibc entry_points \
	spliced spliced-jemalloc spliced-musl plugin_own.so splice_steps recorded mixture mixture-static \
	mixture-musl mixture-musl-static resident growing old_objects allocator_heap shared_growth \
	generated mismatches mismatches-O0 mismatches-clang mismatches-clang-O0 replaced replaced-O0 \
	replaced-clang replaced-hidden requests requests-static callers

# Those that the tests marked `libc` use. They need no library but libc.
libc-fixtures: $(addprefix $(F)/,reach roots endings leaks bad_frees glibc spliced plugin_own.so \
	recorded resident)

# Those that need no package beyond the group `fixtures` of scripts/setup.
native-fixtures: $(addprefix $(F)/,$(FIXTURES))

# Those that Debian's cross compilers can build, which leaves out Rust.
cross-fixtures: $(addprefix $(F)/,$(filter-out names-% service-legacy,$(FIXTURES)))

fixtures: native-fixtures $(addprefix $(F)/,Sessions.class cgo cgo-static cgo-stripped \
	embedding-linked embedding-loaded)

$(F):
	mkdir -p $@

define fixture_variant
$(F)/%$(1): tests/fixtures/%.$(2) $(FIXTURE_HEADER) | $(F)
	$(3) $(FIXTURE_FLAGS) -o $$@ $$< $(4)
endef

$(eval $(call fixture_variant,,c,$(CC),))
$(eval $(call fixture_variant,,cc,$(CXX),))
$(eval $(call fixture_variant,-O0,c,$(CC),-O0 -fno-omit-frame-pointer -no-pie))
$(eval $(call fixture_variant,-static,c,$(CC),-static))
$(eval $(call fixture_variant,-split,c,$(CC),-gsplit-dwarf))
$(eval $(call fixture_variant,-debug-frame,c,$(CC),-fno-asynchronous-unwind-tables))
$(eval $(call fixture_variant,-v8.3,c,$(CC),-march=armv8.3-a))
$(eval $(call fixture_variant,-clang,c,$(CLANG) $(TARGET_FLAGS),))
$(eval $(call fixture_variant,-clang,cc,$(CLANG)++ $(TARGET_FLAGS),-fsized-deallocation))
$(eval $(call fixture_variant,-O0,cc,$(CXX),-O0))
$(eval $(call fixture_variant,-clang-O0,cc,$(CLANG)++ $(TARGET_FLAGS),-O0 -fsized-deallocation))
$(eval $(call fixture_variant,-hidden,cc,$(CXX),-DINLINED))

$(eval $(call fixture_variant,-musl,c,$(MUSL_CC),))
$(eval $(call fixture_variant,-musl-static,c,$(MUSL_CC),-static))
$(eval $(call fixture_variant,-jemalloc,c,$(CC),-l:libjemalloc_pic.a -lm))
$(eval $(call fixture_variant,-jemalloc,cc,$(CXX),-l:libjemalloc_pic.a))
$(eval $(call fixture_variant,-tcmalloc,c,$(CC),-l:libtcmalloc_minimal.a -lstdc++ -lm))
$(eval $(call fixture_variant,-tcmalloc,cc,$(CXX),-l:libtcmalloc_minimal.a))
$(eval $(call fixture_variant,-mimalloc,cc,$(CXX),-lmimalloc))

# jemalloc under a prefix, as Redis and Rust programs carry it.
JEMALLOC_API := malloc calloc realloc free memalign aligned_alloc posix_memalign valloc mallocx \
	rallocx xallocx dallocx sdallocx mallctl
with_prefix = $(shell $(CC) -print-prog-name=objcopy) $(foreach name,$(JEMALLOC_API),--redefine-sym $(name)=$(1)$(name)) $< $@

$(F)/%-jemalloc-je: $(F)/%-jemalloc
	$(call with_prefix,je_)

$(F)/%-jemalloc-rjem: $(F)/%-jemalloc
	$(call with_prefix,_rjem_)

$(eval $(call fixture_variant,-1.so,c,$(CC),-shared -fPIC))
$(eval $(call fixture_variant,-2.so,c,$(CC),-shared -fPIC -DNAME=second_plugin -DSIZE=2000))
$(eval $(call fixture_variant,-musl.so,c,$(MUSL_CC),-shared -fPIC))
$(eval $(call fixture_variant,.so,cc,$(CXX),-shared -fPIC))

$(F)/plugin_own.so: tests/fixtures/plugin_own.c | $(F)
	$(CC) $(FIXTURE_FLAGS) -shared -fPIC -o $@ $<

$(F)/splice_steps: tests/drivers/splice_steps.c $(BUILD)/libmemtrace.a | $(F)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(F)/every_call.so: tests/fixtures/every_call.c $(FIXTURE_HEADER) | $(F)
	$(CC) $(FIXTURE_FLAGS) -shared -fPIC -DENTRY=entry -o $@ $<

$(F)/%: docs/examples/%.c $(FIXTURE_HEADER) | $(F)
	$(CC) $(FIXTURE_FLAGS) -o $@ $<

$(F)/bare-32: tests/fixtures/bare.c | $(F)
	$(CC) -m32 -static -nostdlib -Wall -Wextra $(WERROR) -Wl,-e,start -o $@ $<

$(F)/%-legacy: tests/fixtures/%.rs | $(F)
	MAKEFLAGS= rustc $(if $(WERROR),-D warnings) -O -g -o $@ $<

$(F)/%-v0: tests/fixtures/%.rs | $(F)
	MAKEFLAGS= rustc $(if $(WERROR),-D warnings) -O -C symbol-mangling-version=v0 -o $@ $<

$(F)/%.class: tests/fixtures/%.java | $(F)
	javac -Xlint:all $(WERROR) -d $(F) $<

GO_BUILD = CGO_ENABLED=1 GOFLAGS= GOCACHE=$(abspath $(BUILD))/go-cache go build -o $@

$(F)/cgo: tests/fixtures/cgo.go | $(F)
	$(GO_BUILD) $<

$(F)/cgo-static: tests/fixtures/cgo.go | $(F)
	$(GO_BUILD) -ldflags=-extldflags=-static $<

$(F)/cgo-stripped: tests/fixtures/cgo.go | $(F)
	$(GO_BUILD) -buildmode=pie '-ldflags=-s -w' $<

LIBPYTHON = $(shell /usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_config_var("INSTSONAME"))')

$(F)/embedding-linked: tests/fixtures/embedding.c | $(F)
	$(CC) $(FIXTURE_FLAGS) -o $@ $< -l:$(LIBPYTHON)

$(F)/embedding-loaded: tests/fixtures/embedding.c | $(F)
	$(CC) $(FIXTURE_FLAGS) -DLIBRARY='"$(LIBPYTHON)"' -o $@ $<

SOAK_CYCLES ?= 2000

soak: all fixtures
	CHAOS_CYCLES=$(SOAK_CYCLES) /usr/bin/python3 -B -m pytest tests/live/test_chaos.py -n 2

test-vm:
	scripts/test-vm $(TESTS)

test-distros: all
	scripts/test-distros $(DISTROS)

$(BUILD)/bench/%: scripts/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -o $@ $<

$(BUILD)/bench/%.so: scripts/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -shared -fPIC -o $@ $<

$(BUILD)/bench/json_speed: scripts/bench/json_speed.c src/base/json_tokens.c src/base/json_tokens.h \
		src/base/text.h
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -Isrc -o $@ $(filter %.c,$^) -lyajl

bench: all $(addprefix $(BUILD)/bench/,workload annotated json_speed held heap idle_hooks.so) $(F)/sampled $(F)/spliced $(F)/citizen $(F)/paused \
		$(F)/recorded
	@/usr/bin/python3 -B -u -m scripts.bench --build $(BUILD) $(BENCH)

# clang-tidy, one target for each file so that they run side by side.
TIDY_SOURCES := $(SOURCES) $(GATE_SOURCES) $(UNIT_SOURCES) $(wildcard src/trial/*.c src/starter/*.c bpf/*.c tests/fuzz/*.c tests/drivers/*.c docs/examples/*.c scripts/bench/*.c \
	scripts/bench/inputs/*.cc tests/fixtures/*.c tests/fixtures/*.cc)
TIDY_FLAGS = $(if $(filter bpf/%,$<),$(BPF_FLAGS),$(if $(filter %.cc,$<),-std=c++17 -Iinclude,$(PROJECT_FLAGS)) \
	$(TARGET_FLAGS) $(if $(SYSROOT),--sysroot=$(SYSROOT)))
# How many states the analyzer may explore in a function. Nearly all of the time goes there.
TIDY_NODES ?= 225000

ARM64_FIXTURE := tests/fixtures/arm64.c

.PHONY: tidy tidy-port
tidy: $(patsubst %,tidy/%,$(filter-out $(if $(filter aarch64,$(ARCH)),,$(ARM64_FIXTURE)),$(TIDY_SOURCES)))

# For scripts/cross: the files that `tidy` on another processor leaves out.
tidy-port: $(patsubst %,tidy/%,$(wildcard src/arch/$(ARCH)/*.c tests/unit/$(ARCH)/*.c bpf/*.c) $(ARM64_FIXTURE))

tidy/%: % $(SKELETON) $(PPROF_HEADER)
	@report=$$(clang-tidy --quiet $< -- $(TIDY_FLAGS) \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) 2>&1) || { echo "$$report"; exit 1; }
