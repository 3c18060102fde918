# The tests of floods, damage and limits at their full size; `make test` runs them small.

ABUSE_TESTS := $(addprefix $(BUILD)/tests/,unit/damage unit/limits live/floods live/limits)

.PHONY: test-abuse
test-abuse: test-programs $(ABUSE_TESTS) ## flood it and try its limits at full size; takes 8 GiB (as root)
	$(Q)TEST_FULL_SIZE=1 TEST_TIME_LIMIT=1800 tests/run.sh $(ABUSE_TESTS)
