# Turns one command's --help, as argp prints it, into roff.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	sub(/^ +/, "", text)
	return "\\&" text
}

function verbatim(wanted) {
	if (wanted != in_verbatim)
		print wanted ? ".RS 4\n.nf" : ".fi\n.RE"
	in_verbatim = wanted
}

/^Mandatory or optional arguments/ { next }

/^ *$/ { verbatim(0); in_option = 0; next }

sub(/^(Usage|  or): +/, "") { print ".B " roff($0) "\n.br"; next }

!in_verbatim && match($0, /^(  -[^ ],? ?|      )--[^ ]+/) {
	print ".TP\n.B " roff(substr($0, 1, RLENGTH))
	if (substr($0, RLENGTH + 1) ~ /[^ ]/)
		print roff(substr($0, RLENGTH + 1))
	in_option = 1
	next
}

in_option && /^   / { print roff($0); next }

/^ [^ ]/ || /^Examples?:$/ { print ".SS " roff($0); next }

/^  / { verbatim(1); print roff($0); next }

{ verbatim(0); print ".PP\n" roff($0) }

END { verbatim(0) }
