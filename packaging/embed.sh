#!/bin/bash
# Prints the assembly that puts a folder's files into the launcher. launcher.c declares it.
# usage: embed.sh FOLDER VERSION PLACEHOLDER
set -euo pipefail

mapfile -t names < <(find "$1" -type f -printf '%P\n' | LC_ALL=C sort)
digest=$(cd "$1" && sha256sum "${names[@]}" | sha256sum)

cat <<END
	.section .note.GNU-stack, ""
	.globl build_name, placeholder, files
	.section .rodata
build_name: .asciz "tideline-$2-${digest:0:12}"
placeholder: .asciz "$3"
	.data
	.balign 8
files:
END
for name in "${names[@]}"; do
	cat <<END
	.quad 1f, 2f, 3f - 2f
	.pushsection .rodata
1:	.asciz "$name"
2:	.incbin "$1/$name"
3:	.popsection
END
done
printf '\t.quad 0, 0, 0\n'
