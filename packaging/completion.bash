# shellcheck shell=bash
# Completion for tideline. Commands and options come from its own --help.

# The values of COMMAND OPTION, where they are few.
_tideline_choices() {
	case $1$2 in
	*--level) echo heap pools pages ;;
	*--attach) echo auto perf ;;
	export--format) echo chrome html pprof folded memscope-csv ;;
	env--format) echo shell systemd docker ;;
	io--by) echo process cgroup ;;
	*--sample) echo 512k off ;;
	*--max-overhead) echo off ;;
	esac
}

_tideline_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_tideline_value() {
	local choices
	choices=$(_tideline_choices "$1" "${2%%=*}")

	[ -z "$choices" ] || { _tideline_offer -W "$choices"; return; }
	case ${2#*=} in
	PID*) _pids ;;
	USER) _tideline_offer -u ;;
	DIR) _filedir -d ;;
	FILE | OUT | TRACE | PATH | CGROUP | DISK) _filedir ;;
	esac
}

_tideline() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split program options short long i
	_init_completion -s || return
	program=${words[0]/#\~/$HOME}

	if [ "$cword" -eq 1 ]; then
		_tideline_offer -W "--help --version $("$program" --help 2>/dev/null |
			sed -n 's/^  \([a-z]\+\)  .*/\1/p')"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] && { _command_offset $((i + 1)); return; }
	done

	# A line for each: "--output=FILE -o".
	options=$("$program" "${words[1]}" --help 2>/dev/null |
		sed -En 's/^  ((-.), |    )(--[^ ]+).*/\3 \2/p')
	while read -r long short; do
		if [[ $long = *=* && $long != *\[=* && ($prev = "${long%%=*}" || $prev = "$short") ]]; then
			_tideline_value "${words[1]}" "$long"
			return
		fi
	done <<<"$options"
	if [[ $cur = -* ]]; then
		_tideline_offer -W "$(grep -o '^--[a-z0-9-]*' <<<"$options")"
	else
		_filedir
	fi
}

complete -F _tideline tideline
