# The arm64 cross build, and the live tests on other kernels.

ARM64 := $(BUILD)/arm64
SYSROOT := $(abspath $(BUILD)/kernels/sysroot/arm64)
SYSROOT_PACKAGES := $(filter lib%-dev zlib%-dev,$(BUILD_PACKAGES)) busybox-static libcmocka-dev \
	libstdc++6 dmsetup e2fsprogs fio
# Return addresses are signed, as Debian 13, Fedora and Ubuntu sign them.
ARM64_FLAGS := --sysroot=$(SYSROOT) -mbranch-protection=standard
arm64_make = $(MAKE) BUILD=$(ARM64) CC='aarch64-linux-gnu-gcc $(ARM64_FLAGS)' \
	CXX='aarch64-linux-gnu-g++ $(ARM64_FLAGS)' AR=aarch64-linux-gnu-ar \
	CLANG='$(CLANG) -idirafter $(SYSROOT)/usr/include/aarch64-linux-gnu'

KERNELS ?= 5.10 6.1 6.12 5.10-arm64 6.1-arm64
TESTS ?= $(notdir $(LIVE_TESTS))
QUICK_TESTS := stacks mappings pages mstx io_tracer

.PHONY: arm64 guest-programs arm64-guest-programs test-kernels test-kernels-quick

# Named after its packages, so that a new one is fetched and an edit to a makefile fetches none.
SYSROOT_STAMP := $(SYSROOT)/.$(firstword $(shell echo $(SYSROOT_PACKAGES) | cksum))
$(SYSROOT_STAMP):
	$(call step,FETCH)
	$(Q)tests/kernels/sysroot.sh $(SYSROOT) $(SYSROOT_PACKAGES) && touch $@

arm64: $(SYSROOT_STAMP) ## cross-build into build/arm64; GOALS=static makes the one file
	$(Q)+$(arm64_make) $(GOALS)

guest-programs: all $(TESTS:%=$(BUILD)/tests/live/%) $(WORKLOADS) $(WORKLOAD_LIBRARIES) $(EXAMPLES)

arm64-guest-programs: $(SYSROOT_STAMP)
	$(Q)+$(arm64_make) guest-programs

test-kernels: guest-programs $(if $(filter %-arm64,$(KERNELS)),arm64-guest-programs) ## run the live tests on other kernels, in QEMU
	$(Q)TESTS='$(TESTS)' tests/kernels/run.sh $(BUILD) $(KERNELS)

# To fit five minutes on two cores, builds and downloads included: the oldest kernel on both
# architectures, and full preemption, with the programs that depend most on either.
test-kernels-quick: ## run the part of test-kernels that CI has time for
	$(Q)+$(MAKE) test-kernels KERNELS='5.10-arm64 5.10 6.12' TESTS='$(QUICK_TESTS)'
