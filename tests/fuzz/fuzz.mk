# Fuzzers for what reads untrusted bytes: a dump, a stream, a target's ELF files and its gate's buffer.
# `make fuzz` runs each for FUZZ_SECONDS, and FUZZERS chooses among them.
# Each corpus stays in the build folder.
FUZZ_SECONDS ?= 6
FUZZERS ?= dump stream object buffer

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) SEED_CXX=$(CXX) \
		CFLAGS='-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZERS:%=run-fuzzer/%)

# The rules below serve that inner make, whose BUILD is the fuzzers' own folder.
objects_in = $(filter $(addprefix $(BUILD)/,$(1)),$(OBJECTS))
PROFILE_CODE := $(call objects_in,src/base/% src/model/% src/profile/% src/dump/% src/analysis/% \
	src/report/% generated/%)
SEEDS := $(BUILD)/seeds

$(BUILD)/fuzz_dump $(BUILD)/fuzz_stream: $(PROFILE_CODE) $(BUILD)/tests/fuzz/json_mutator.o
$(BUILD)/fuzz_object: $(call objects_in,src/base/% src/arch/% src/object/%)
$(BUILD)/fuzz_buffer: $(call objects_in,src/base/% src/arch/% src/object/% src/proc/% src/stack/% \
	src/model/% src/ledger/% src/source/buffer/% src/source/translation.o)
$(addprefix $(BUILD)/fuzz_,dump stream object buffer): $(BUILD)/%: $(BUILD)/tests/fuzz/%.o
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/make_stream: $(BUILD)/tests/fuzz/make_stream.o $(PROFILE_CODE)
	$(CC) $(CFLAGS) -o $@ $^ $(LIBRARIES)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)

SAMPLES := $(notdir $(wildcard tests/samples/*.json))

$(SEEDS)/dump/%: tests/samples/%
	install -D -m 644 $< $@

$(SEEDS)/stream/%: tests/samples/% $(BUILD)/make_stream
	@mkdir -p $(@D)
	$(BUILD)/make_stream < $< > $@

# One small library, with each form of DWARF and of call frame information.
SEED_FLAGS := -O2 -g -shared -fPIC -nostdlib -fno-exceptions -Wall -Wextra -Werror -I$(CURDIR)/include \
	-Wl,--build-id,-z,noseparate-code,-z,norelro,-z,max-page-size=16
SEED_plain := $(SEED_CXX)
SEED_clang := $(CLANG)++
SEED_old := $(SEED_CXX) -gdwarf-4 -fno-asynchronous-unwind-tables
SEED_compressed := $(SEED_CXX) -gz
SEED_split := $(SEED_CXX) -gsplit-dwarf
SEED_bare := $(SEED_CXX) -g0 -s -fno-asynchronous-unwind-tables

$(SEEDS)/object/%: tests/fuzz/seeds/program.cc include/memtrace.h
	@mkdir -p $(@D)
	cd $(@D) && $(firstword $(SEED_$*)) $(SEED_FLAGS) $(wordlist 2,9,$(SEED_$*)) -o $* $(abspath $<)

# These take more steps. fuzz_object also reads each input as the package of `packed`,
# and as the supplementary file of `supplemented`.
$(SEEDS)/object/zstd: $(SEEDS)/object/plain
	objcopy --compress-debug-sections=zstd $< $@

$(SEEDS)/object/mini: $(SEEDS)/object/plain
	objcopy --only-keep-debug $< $@.symbols
	objcopy --strip-debug $@.symbols
	xz --force --check=none $@.symbols
	objcopy --strip-all --add-section .gnu_debugdata=$@.symbols.xz $< $@
	rm $@.symbols.xz

$(SEEDS)/object/package: tests/fuzz/seeds/program.cc include/memtrace.h
	@mkdir -p $(@D)
	$(CLANG)++ $(SEED_FLAGS) -Qunused-arguments -gsplit-dwarf -c -o $@.o $<
	$(CLANG)++ $(SEED_FLAGS) -o $(@D)/packed $@.o
	llvm-dwp -o $@ $@.dwo
	rm $@.o $@.dwo

$(SEEDS)/object/supplemented: $(SEEDS)/object/plain
	cp $< $@
	cp $< $@.twin
	dwz --dwarf-5 -m $(@D)/supplement -M supplement $@ $@.twin
	rm $@.twin

$(SEEDS)/buffer:
	mkdir -p $@

run-fuzzer/buffer: $(SEEDS)/buffer
run-fuzzer/dump: $(SAMPLES:%=$(SEEDS)/dump/%)
run-fuzzer/stream: $(SAMPLES:%=$(SEEDS)/stream/%)
run-fuzzer/object: $(addprefix $(SEEDS)/object/,plain clang old compressed split bare zstd mini \
	package supplemented)

.PHONY: $(FUZZERS:%=run-fuzzer/%)
$(FUZZERS:%=run-fuzzer/%): run-fuzzer/%: $(BUILD)/fuzz_%
	mkdir -p $(BUILD)/corpus-$*
	cd $(SEEDS)/$* && $(abspath $<) -seed=1 -verbosity=0 -print_final_stats=1 -timeout=10 \
		-max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(abspath $(BUILD))/$*- \
		$(abspath $(BUILD))/corpus-$* . 2>$(abspath $(BUILD))/$*.log || \
		{ tail -60 $(abspath $(BUILD))/$*.log; exit 1; }
