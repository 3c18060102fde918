# The fuzzer. docs/testing.md says what each target tries.

FUZZ ?= capture marks mstx maps unwind prologue requests small
SECONDS ?= 600

# Their branches only feed and judge, and would mislead the fuzzer.
FUZZ_PLUMBING := $(patsubst %,tests/fuzz/%.c,input main output recording stories)
FUZZ_TARGETS := $(filter-out $(FUZZ_PLUMBING),$(wildcard tests/fuzz/*.c))
FUZZ_OBJECTS := $(FUZZ_TARGETS:%.c=$(BUILD)/fuzzed/%.o) $(FUZZ_PLUMBING:%.c=$(BUILD)/sanitized/%.o)
# The quick run steers by these alone, and takes the rest as the unit tests have built it.
FUZZ_PARSERS := $(patsubst %,$(BUILD)/fuzzed/user/%.o,elf/call_frame elf/instruction elf/probe_site \
	events/capture_decoder model/aten_mark model/process model/regions requests/cell \
	requests/table requests/workbook requests/xlsx target/mapping trace/decode_mstx)

.PHONY: fuzz fuzz-quick

$(BUILD)/fuzzed/%.o: %.c | $(SKELETONS)
	$(call step,CLANG)
	$(Q)$(CLANG) $(C_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -Wno-error -MD -MP -c $< -o $@

# By design, stb_ds writes past a char[8] in its arenas.
$(BUILD)/fuzzed/user/base/containers.o: private SANITIZE += -fno-sanitize=array-bounds
$(BUILD)/fuzzed/user/output/html_template.o: $(BUILD)/web/template.html
$(BUILD)/fuzzed/user/output/html_template.o: private C_FLAGS += -Wa,-I$(BUILD)/web
$(BUILD)/fuzzed/libtideline.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/fuzzed/%.o)

$(BUILD)/tests/fuzz/guided: $(FUZZ_OBJECTS) $(BUILD)/libsupport.a $(BUILD)/fuzzed/libtideline.a
$(BUILD)/tests/fuzz/quick: $(FUZZ_OBJECTS) $(FUZZ_PARSERS) $(BUILD)/libsupport.a \
	$(BUILD)/sanitized/libtideline.a
$(BUILD)/tests/fuzz/guided $(BUILD)/tests/fuzz/quick:
	$(call step,LINK)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ -lcmocka $(LDLIBS) -o $@

fuzz: $(FUZZ:%=fuzz-long-%) ## fuzz each parser for SECONDS=600; FUZZ=NAME picks one
fuzz-quick: $(FUZZ:%=fuzz-quick-%) ## the same for a fixed number of seeded runs, as CI does

fuzz-long-%: $(BUILD)/tests/fuzz/guided
	$(Q)tests/fuzz/run.sh $< $* $(BUILD)/fuzz $(SECONDS)

fuzz-quick-%: $(BUILD)/tests/fuzz/quick
	$(Q)tests/fuzz/run.sh $< $* $(BUILD)/fuzz
