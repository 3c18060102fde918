#!/bin/bash
# Prints the shared libraries that programs load, as ldd would, but for any architecture.
# usage: libraries.sh FOLDER[:FOLDER...] FILE...
set -euo pipefail

IFS=: read -ra folders <<<"$1"
shift
declare -A seen

locate() {
	for folder in "${folders[@]}"; do
		[ -e "$folder/$1" ] && echo "$folder/$1" && return
	done
	echo "$0: there is no $1 in ${folders[*]}" >&2
	return 1
}

# What is among the files is not looked for.
for file; do
	seen[${file##*/}]=1
done
while [ $# -gt 0 ]; do
	names=$({ readelf -d "$@" 2>/dev/null || true; } | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
	set --
	for name in $names; do
		[ -z "${seen[$name]:-}" ] || continue
		seen[$name]=1
		path=$(locate "$name")
		echo "$path"
		set -- "$@" "$path"
	done
done
