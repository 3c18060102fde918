# What is loaded into a target: the hook library and the Python module.

HOOK := $(BUILD)/libascend_kernel_hook.so
HOOK_SOURCES := $(wildcard user/hook/*.c)

all: $(HOOK) $(BUILD)/python/tideline.py

# Never unloaded, since MSTX and NVTX keep pointers into it. libdl is for older targets. The
# default libraries would make it need glibc's loader by name, and a musl program would not start.
$(HOOK): $(HOOK_SOURCES) $(wildcard user/hook/*.h bpf/hook_*.h)
	$(call step,CC)
	$(Q)$(CC) $(C_FLAGS) $(CFLAGS) -shared -fPIC -fvisibility=hidden -fno-plt \
		-Wl,-z,now,-z,nodelete,-soname,$(@F) $(HOOK_SOURCES) \
		-nodefaultlibs -Wl,--no-as-needed -l:libdl.so.2 -l:libc.so.6 -lgcc -o $@

$(BUILD)/python/%.py: user/python/%.py
	$(call step,COPY)
	$(Q)cp $< $@

$(BUILD)/tests/unit/hook: $(HOOK_SOURCES:%.c=$(BUILD)/sanitized/%.o)
