#!/bin/bash
# Unpacks Debian 12's arm64 packages into a folder, to link against and to fill a guest from.
# usage: sysroot.sh FOLDER PACKAGE...
set -euo pipefail
# shellcheck source=tests/kernels/debian.sh
. "$(dirname "$0")/debian.sh"

[ $# -ge 2 ] || die "usage: sysroot.sh FOLDER PACKAGE..."
folder=$(realpath -m "$1")
shift
mkdir -p "$folder"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

private_apt bookworm arm64
unpack "$folder" "$@"
# An absolute link would lead to this machine's own libraries.
find "$folder" -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
	ln -sfnr "$folder$target" "$link"
done
