# `make help` lists the targets. V=1 shows the commands.

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g
MAKEFLAGS += -j$(shell nproc) --no-builtin-rules --no-print-directory

BUILD_PACKAGES := bpftool clang g++ gcc libbpf-dev libbsd-dev libcapstone-dev libcjson-dev \
	libcsv-dev libdw-dev libelf-dev libevent-dev libexpat1-dev libiberty-dev libncurses-dev \
	libstb-dev libunistring-dev liburing-dev libzip-dev libzstd-dev node-d3 zlib1g-dev
TEST_PACKAGES := busybox-static chromium chromium-driver cpio dmsetup dwz e2fsprogs fio golang-go \
	kmod libcmocka-dev libjemalloc-dev libmimalloc2.0 libpython3-dev libtcmalloc-minimal4 lld \
	musl-tools python3 python3-selenium qemu-system-x86 redis-tools rustc sqlite3 tmux \
	tzdata valgrind xz-utils
TEST_PACKAGES += bash-completion debuginfod dpkg-dev g++-aarch64-linux-gnu libclang-rt-dev man-db \
	qemu-system-arm
LINT_PACKAGES := clang-format clang-tidy flake8 mypy shellcheck
BENCH_PACKAGES := bpftrace heaptrack libbpf-tools python3-torch time

TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
BPF_ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wundef
C_FLAGS := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) -Iuser -I. -isystem $(BUILD)/skeletons
BPF_FLAGS := -target bpf -O2 -g $(WARNINGS) -D__TARGET_ARCH_$(BPF_ARCH) -I. \
	-idirafter /usr/include/$(TRIPLET)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS := -Wl,--as-needed -lbpf -ldw -lelf -lcapstone -liberty -lcjson -lzstd -lcsv -lzip \
	-levent_extra -levent_core -lexpat -lncursesw -ltinfo -luring -lunistring -lz -lm -pthread

SOURCES := $(filter-out user/hook/%,$(wildcard user/*/*.c))
LIBRARY_SOURCES := $(filter-out user/cli/%,$(SOURCES))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
BLOCK_BPF := $(filter bpf/block%,$(BPF_SOURCES))
PROBES_BPF := $(filter-out $(BLOCK_BPF),$(BPF_SOURCES))
SKELETONS := $(if $(BLOCK_BPF),$(BUILD)/skeletons/block.skel.h) \
	$(if $(PROBES_BPF),$(BUILD)/skeletons/probes.skel.h)

programs = $(addprefix $(BUILD)/,$(basename $(wildcard $(1))))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
UNIT_TESTS := $(call programs,tests/unit/*.c)
LIVE_TESTS := $(call programs,tests/live/*.c)
BENCH_PROGRAMS := $(call programs,tests/bench/*.c)
WORKLOAD_LIBRARIES := $(addsuffix .so,$(call programs,tests/workloads/lib*.c tests/workloads/lib*.cc))
WORKLOADS := $(filter-out $(WORKLOAD_LIBRARIES:.so=), \
	$(call programs,tests/workloads/*.c tests/workloads/*.cc))
EXAMPLES := $(call programs,examples/*.c)

ifeq ($(V),1)
step = @mkdir -p $(@D)
else
Q := @
step = @mkdir -p $(@D); printf '  %-6s %s\n' $(1) $@
endif

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all help setup setup-ci setup-bench demo test test-unit test-live test-programs \
	soak bench lint format clean

# Goals named after a setup goal must wait for it, so each runs in a make of its own.
ifneq ($(and $(filter setup%,$(MAKECMDGOALS)),$(word 2,$(MAKECMDGOALS))),)
.NOTPARALLEL:
$(MAKECMDGOALS):
	@env -u MAKEFLAGS $(MAKE) $(MAKEOVERRIDES) $@
else

all: $(BUILD)/tideline ## build the tracer

help: ## list these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
		awk -F'|' '{ printf "%-19s %s\n", $$1, $$2 }'

install_packages = $(Q)dpkg-query -W -f '$${db:Status-Status}\n' $(1) 2>&1 | grep -qvx installed || exit 0; \
	apt-get update -qq && \
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1)

setup: ## install what the build and the tests need (Debian 12, as root)
	$(call install_packages,$(BUILD_PACKAGES) $(TEST_PACKAGES))

setup-ci: ## install the linters
	$(call install_packages,$(LINT_PACKAGES))

setup-bench: ## install the peers that the benchmarks run
	$(call install_packages,$(BENCH_PACKAGES))

# BPF: compile each file, link them into two objects, and wrap each in a skeleton.

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call step,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/skeletons/block.o: $(BLOCK_BPF:%.c=$(BUILD)/%.o)
$(BUILD)/skeletons/probes.o: $(PROBES_BPF:%.c=$(BUILD)/%.o)
$(BUILD)/skeletons/block.o $(BUILD)/skeletons/probes.o:
	$(call step,LINK)
	$(Q)$(BPFTOOL) gen object $@ $^

$(BUILD)/skeletons/%.skel.h: $(BUILD)/skeletons/%.o
	$(call step,SKEL)
	$(Q){ echo '// NOLINTBEGIN'; $(BPFTOOL) gen skeleton $< name $*_bpf && echo '// NOLINTEND'; } > $@

# The tracer. -MD, as -MMD would leave out the skeletons, which are system headers.

$(BUILD)/obj/%.o: %.c | $(SKELETONS)
	$(call step,CC)
	$(Q)$(CC) $(C_FLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(SKELETONS)
	$(call step,CC)
	$(Q)$(CC) $(C_FLAGS) $(SANITIZE) -MD -MP -c $< -o $@

$(BUILD)/libtideline.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
$(BUILD)/sanitized/libtideline.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/sanitized/%.o)
$(BUILD)/libsupport.a: $(SUPPORT_SOURCES:%.c=$(BUILD)/obj/%.o)
$(BUILD)/%.a:
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/tideline: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard user/cli/*.c)) $(BUILD)/libtideline.a
	$(call step,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# Programs to trace are built as production code is: optimised, without frame pointers.

TARGET_FLAGS := -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread $(WARNINGS) -I. -MMD -MP
TARGET_LIBS = -L$(BUILD)/tests/workloads -Wl,--as-needed \
	-Wl,-rpath,'$$ORIGIN:$$ORIGIN/../tests/workloads' \
	$(patsubst lib%.so,-l%,$(notdir $(WORKLOAD_LIBRARIES)))
target_compiler = $(if $(filter %.cc,$<),$(CXX),$(CC))

.SECONDEXPANSION:
$(WORKLOAD_LIBRARIES): $(BUILD)/%.so: $$(wildcard $$*.c $$*.cc)
	$(call step,CC)
	$(Q)$(target_compiler) $(TARGET_FLAGS) -shared -fPIC -Wl,-soname,$(@F) $< -o $@

$(WORKLOADS) $(EXAMPLES): $(BUILD)/%: $$(wildcard $$*.c $$*.cc) | $(WORKLOAD_LIBRARIES)
	$(call step,CC)
	$(Q)$(target_compiler) $(TARGET_FLAGS) $< $(TARGET_LIBS) -o $@

-include user/hook/hook.mk
-include user/web/web.mk

# Tests and benchmarks

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/sanitized/%.o $(BUILD)/libsupport.a $(BUILD)/sanitized/libtideline.a
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZE) $^ -lcmocka $(LDLIBS) -o $@

$(LIVE_TESTS) $(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libsupport.a $(BUILD)/libtideline.a
	$(call step,LINK)
	$(Q)$(CC) $(CFLAGS) $^ $(LDLIBS) -lcmocka -o $@

test-programs: all $(LIVE_TESTS) $(WORKLOADS) $(WORKLOAD_LIBRARIES) $(EXAMPLES)

demo: all $(EXAMPLES) ## trace an example, print its report and write its timeline (as root)
	$(Q)examples/demo.sh $(BUILD)

test: test-programs $(UNIT_TESTS) ## run the unit and the live tests (as root)
	$(Q)tests/run.sh $(UNIT_TESTS) $(LIVE_TESTS)

test-unit: test-programs $(UNIT_TESTS) ## run the tests that need no privileges
	$(Q)tests/run.sh $(UNIT_TESTS)

test-live: test-programs ## run the tests that use real probes (as root)
	$(Q)tests/run.sh $(LIVE_TESTS)

soak: test-programs ## run a sidecar for 20 minutes; needs runc and Prometheus (as root)
	$(Q)tests/soak/sidecar.py $(BUILD) $(MINUTES)

bench: test-programs $(BENCH_PROGRAMS) ## measure against the peers; BENCH=NAME picks one (as root)
	$(Q)tests/bench/run.py $(BUILD) $(BENCH)

# Lint

C_FILES := $(wildcard $(foreach dir,bpf vmlinux user/* tests/* examples packaging,$(dir)/*.[ch] $(dir)/*.cc))
SHELL_FILES := $(wildcard .ci/run examples/*.sh packaging/*sh tests/*.sh tests/*/*.sh)
SHIPPED_PYTHON := $(wildcard user/*/*.py examples/*.py)
tidy_flags = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(if $(filter %.cc,$<),-std=gnu++17 -fsized-deallocation $(WARNINGS) -I.,$(C_FLAGS)))

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(SKELETONS)
	$(call step,TIDY)
	$(Q)clang-tidy --quiet $< -- $(tidy_flags) > $@ 2>&1 || { cat $@; exit 1; }

lint: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out %.h,$(C_FILES))) ## run every linter
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)tests/layering.sh
	$(Q)shellcheck $(SHELL_FILES)
	$(Q)flake8
	$(Q)$(if $(SHIPPED_PYTHON),mypy --strict --cache-dir $(BUILD)/mypy $(SHIPPED_PYTHON))

format: ## rewrite the C files in the project's style
	$(Q)clang-format -i $(C_FILES)

clean: ## remove everything that was built
	$(Q)rm -rf $(BUILD)

-include $(wildcard tests/*/*.mk) packaging/packaging.mk
-include $(wildcard $(addprefix $(BUILD)/,*/*.d */*/*.d */*/*/*.d))
endif
