#!/bin/sh
# Runs cmocka programs, each under a time limit, and adds up their results.
# usage: run.sh PROGRAM...    (plain sh: it also runs under busybox)
set -u

log=$(mktemp)
trap 'rm -f "$log"' EXIT
passed=0 failed=0 skipped=0

count() {
	grep -c "^\[ *$1 *\] [a-z_]" "$log"
}

for program; do
	began=$(date +%s)
	timeout "${TEST_TIME_LIMIT:-300}" "$program" >"$log" 2>&1
	status=$?
	ok=$(count OK)
	# cmocka names each skipped and failed test twice.
	skips=$(($(count SKIPPED) / 2))
	failures=$(($(count FAILED) / 2))
	if [ "$status" -ne 0 ] || [ $((ok + skips)) -eq 0 ]; then
		[ "$failures" -gt 0 ] || failures=1
		cat "$log"
		echo "FAIL $program (exit status $status)"
	else
		echo "ok   $program ($ok in $(($(date +%s) - began)) s)"
		grep '^skipping' "$log"
	fi
	passed=$((passed + ok)) failed=$((failed + failures)) skipped=$((skipped + skips))
done

echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ]
