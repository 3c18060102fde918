#!/bin/bash
# run.sh PROGRAM TARGET FOLDER [SECONDS]
# With SECONDS, goes on from the corpus in FOLDER. Without, makes a fixed number of runs from the
# seeds alone.
set -euo pipefail

program=$1 target=$2 folder=$3/$2 seconds=${4:-}

case $target in
capture) length=4096 runs=1500 ;;
marks | mstx) length=2048 runs=1500 ;;
requests) length=12000 runs=1500 ;;
*) length=1024 runs=10000 ;;
esac
if [ -n "$seconds" ]; then
	corpus=$folder/corpus
	limits=(-max_total_time="$seconds")
else
	corpus=$folder/quick
	# Compared values include addresses, which differ from run to run.
	limits=(-runs="$runs" -seed=1 -use_cmp=0 -reload=0)
	rm -rf "$corpus"
fi
mkdir -p "$corpus"
"$program" --target="$target" --seeds="$corpus"

# Inputs are small, so much time or memory is a fault like any other.
export ASAN_OPTIONS=malloc_context_size=4:quarantine_size_mb=8 UBSAN_OPTIONS=print_stacktrace=1
if "$program" --target="$target" "$corpus" "${limits[@]}" -max_len="$length" -timeout=10 \
	-rss_limit_mb=1024 -malloc_limit_mb=128 -entropic=0 -close_fd_mask=2 -artifact_prefix="$folder/" \
	>"$folder/log" 2>&1; then
	awk -v target="$target" '$2 == "DONE" {
		printf "ok   fuzz %s (%s runs, %s edges)\n", target, substr($1, 2), $4 }' "$folder/log"
else
	grep -vE '^(#[0-9]+|INFO:|\s+NEW_FUNC)' "$folder/log" | cut -c1-300
	echo "FAIL fuzz $target; repeat it with: $program --target=$target FILE"
	exit 1
fi
