# The dump's reader, and every writer on what it accepts. The corpus stays in the build folder.
FUZZ_SECONDS ?= 10
FUZZED := $(filter $(addprefix $(BUILD)/,src/base/% src/profile/% src/analysis/% src/report/% \
	generated/% src/ledger/estimate.o src/ledger/growth.o src/ledger/process_facts.o src/scan/scan.o),$(OBJECTS))

$(BUILD)/fuzz_dump: $(BUILD)/tests/fuzz/fuzz_dump.o $(FUZZED)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

-include $(BUILD)/tests/fuzz/fuzz_dump.d

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(BUILD)/fuzz/fuzz_dump
	mkdir -p $(BUILD)/fuzz/corpus
	$(BUILD)/fuzz/fuzz_dump -seed=1 -verbosity=0 -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
		-artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus tests/samples 2>$(BUILD)/fuzz/log || \
		{ tail -60 $(BUILD)/fuzz/log; exit 1; }
