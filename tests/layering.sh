#!/bin/sh
# Fails if a file includes a header of a folder that its own may not use.
# usage: layering.sh    (from the top of the tree)
set -eu

# A folder may use itself, the earlier ones that its row names, and all that those may use.
layers='
vmlinux
bpf      vmlinux
hook     bpf
base     bpf
events   base
target   base
elf      events
trace    target elf
model    events
analysis model
output   analysis
requests output
offline  requests elf
record   trace output
io       trace output
iobench  trace
serve    trace output
top      serve
cli      offline record io iobench top
'

grep -n '^#include "' bpf/*.[ch] vmlinux/*.h user/*/*.[ch] | awk -v layers="$layers" -F'"' '
function fail(message) {
	print message
	failed = 1
}

BEGIN {
	for (row = 1; row <= split(layers, rows, "\n"); row++) {
		count = split(rows[row], words, " ")
		known[words[1]] = may[words[1], words[1]] = 1
		for (i = 2; i <= count; i++) {
			if (!(words[i] in known))
				fail("the row of " words[1] " must come after that of " words[i])
			for (below in known)
				if ((words[i], below) in may)
					may[words[1], below] = 1
		}
	}
}

# A header without a folder is a generated skeleton.
$2 ~ "/" {
	place = $1
	sub(/#include $/, "", place)
	folder = place
	sub(/^user\//, "", folder)
	sub(/\/.*/, "", folder)
	used = $2
	sub(/\/.*/, "", used)
	if (!((folder, used) in may))
		fail(place " " folder "/ may not use " $2 "; see tests/layering.sh")
}

END { exit failed }'
