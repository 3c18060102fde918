# What is loaded into a target: the hook library, the sampler and the Python module.

HOOK := $(BUILD)/libascend_kernel_hook.so
SAMPLER := $(BUILD)/libtideline_sampler.so
SAMPLER_SOURCES := $(wildcard user/hook/sampler*.c)
HOOK_SOURCES := $(filter-out $(SAMPLER_SOURCES),$(wildcard user/hook/*.c))

all: $(HOOK) $(SAMPLER) $(BUILD)/python/tideline.py

$(HOOK): $(HOOK_SOURCES)
$(SAMPLER): $(SAMPLER_SOURCES)
# Exceptions pass through its frames, and its calls of malloc are meant as written. Whatever CFLAGS
# says, its dlopen() must end in a jump. sampler_withdraw() relies on the linker's options.
$(SAMPLER): PRELOAD_FLAGS := -fasynchronous-unwind-tables -fno-builtin -O2 -foptimize-sibling-calls \
	-Wl,--hash-style=both,-z,separate-code

# Never unloaded, since others keep pointers into them. libdl is for older targets. The default
# libraries would make them need glibc's loader by name, and a musl program would not start.
$(HOOK) $(SAMPLER): $(wildcard user/hook/*.h bpf/hook_*.h bpf/*_abi.h)
	$(call step,CC)
	$(Q)$(CC) $(C_FLAGS) $(CFLAGS) $(PRELOAD_FLAGS) -shared -fPIC -fvisibility=hidden -fno-plt \
		-Wl,-z,now,-z,nodelete,-soname,$(@F) $(filter %.c,$^) \
		-nodefaultlibs -Wl,--no-as-needed -l:libdl.so.2 -l:libc.so.6 -lgcc -o $@

$(BUILD)/python/%.py: user/python/%.py
	$(call step,COPY)
	$(Q)cp $< $@

$(BUILD)/tests/unit/hook: $(HOOK_SOURCES:%.c=$(BUILD)/sanitized/%.o)
$(BUILD)/tests/unit/sampling: $(BUILD)/sanitized/user/hook/sampler_table.o
