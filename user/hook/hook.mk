# What is loaded into a target: the hook library and the Python module.

HOOK := $(BUILD)/libascend_kernel_hook.so
HOOK_SOURCES := $(wildcard user/hook/*.c)

all: $(HOOK) $(BUILD)/python/tideline.py

# Never unloaded, since MSTX and NVTX keep pointers into it. libdl is for older targets.
$(HOOK): $(HOOK_SOURCES) $(wildcard user/hook/*.h bpf/hook_*.h)
	$(call step,CC)
	$(Q)$(CC) $(C_FLAGS) $(CFLAGS) -shared -fPIC -fvisibility=hidden -fno-plt \
		-Wl,-z,defs,-z,now,-z,nodelete,-soname,$(@F) $(HOOK_SOURCES) \
		-Wl,--no-as-needed -l:libdl.so.2 -o $@

$(BUILD)/python/%.py: user/python/%.py
	$(call step,COPY)
	$(Q)cp $< $@

$(BUILD)/tests/unit/hook: $(HOOK_SOURCES:%.c=$(BUILD)/sanitized/%.o)
