#!/bin/sh
# Attaches to a running program, prints its report and writes its timeline.
# usage, as root: demo.sh BUILD [OUTPUT_FOLDER]
set -eu

build=${1:?usage: demo.sh BUILD [OUTPUT_FOLDER]}
output=${2:-$build}
tideline=$build/tideline
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkfifo "$work/input" "$work/output" "$work/log"

# leaky.c stands for your service. It waits for a line, so that the capture has all of its work.
"$build/examples/leaky" "$output/demo.weights" <"$work/input" >"$work/output" &
service=$!
exec 3>"$work/input" 4<"$work/output"
read -r _ <&4

# The recording ends when the service does; on a real one, press Ctrl-C or pass --duration.
"$tideline" record -o "$output/demo.tide" --force -p $service 2>"$work/log" 3>&- &
recorder=$!
while IFS= read -r line; do
	echo "$line" >>"$work/said"
	case $line in "tideline: tracing"*) echo "$line" >&2 && echo go >&3 ;; esac
done <"$work/log"
if ! wait $recorder; then
	cat "$work/said" >&2
	kill $service 2>/dev/null
	exit 1
fi
wait $service

# These two need neither root nor the service.
"$tideline" report "$output/demo.tide"
"$tideline" export "$output/demo.tide" --format chrome -o "$output/demo.json"
echo
echo "The timeline is $output/demo.json: open it at https://ui.perfetto.dev"
