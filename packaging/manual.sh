#!/bin/bash
# Prints the manual page, which is made of the commands' own --help.
# usage: manual.sh TIDELINE
set -euo pipefail
export LC_ALL=C
unset ARGP_HELP_FMT

commands=$("$1" --help | sed -n 's/^  \([a-z]\+\)  \+\(.*\)/\1 \2/p')
cat <<END
.TH TIDELINE 1 "" "$("$1" --version)" "User Commands"
.nh
.ad l
.SH NAME
tideline \\- trace the memory, marks and block I/O of a running process
.SH SYNOPSIS
.B tideline
.IR COMMAND " [" OPTION ...]
.br
.B tideline \\-\\-help
|
.B \\-\\-version
.SH DESCRIPTION
Tracing needs root, and Linux 5.10 or later with BTF. Reading a capture needs neither.
Sizes and times take units, such as 512k, 2MiB and 30s.
Data goes to standard output, and diagnostics to standard error.
END
while read -r name summary; do
	printf '.TP 11\n.B %s\n%s\n' "$name" "$summary"
done <<<"$commands"
while read -r name _; do
	echo ".SH \"TIDELINE ${name^^}\""
	# Unwrapped, each option is one line.
	ARGP_HELP_FMT=rmargin=10000 "$1" "$name" --help | awk -f "$(dirname "$0")/manual.awk"
done <<<"$commands"
cat <<'END'
.SH EXIT STATUS
0 on success, 1 for a failure, 2 for a wrong call, and 3 when \-\-fail\-on\-leak trips.
With a launched command, that command's status unless it is 0.
.SH FILES
The guides are in
.I share/doc/tideline
under the prefix that tideline was installed in.
END
