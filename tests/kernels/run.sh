#!/bin/bash
# Runs the live tests on Debian's cloud kernels, in QEMU. Needs neither root nor KVM.
#
# usage: run.sh BUILD [5.10|6.1|6.12]...      (default: 5.10 6.12)
#   TESTS="heap stacks"   only these programs of tests/live
#   RUN="COMMAND"         a shell command to run in the guest instead
#   TIME_LIMIT=900        seconds for each kernel
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

MODULES=(loop dm-mod dm-delay null_blk zram fuse ext4 overlay mq-deadline crc32c_generic lzo-rle)
TOOLS=(dmsetup fio mkfs.ext4)

die() {
	echo "$0: $*" >&2
	exit 1
}

# The mirror that apt already uses for an archive.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sort -u | sed -n 1p | grep . ||
		die "apt knows no $1 archive: add one to its sources and run apt-get update"
}

# Downloads a kernel's package into the current folder, leaving the system's apt state alone.
download_kernel() {
	local archive suite meta=linux-image-cloud-amd64 uri image
	local apt=(-qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources"
		-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null
		-o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")

	case $1 in
	5.10) archive=Debian suite=bullseye ;;
	6.1) archive=Debian suite=bookworm ;;
	6.12) archive=Debian-Security suite=bookworm-security meta=linux-image-6.12-cloud-amd64 ;;
	*) die "no kernel $1: choose 5.10, 6.1 or 6.12" ;;
	esac
	uri=$(mirror $archive)
	mkdir sources lists
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $suite main" \
		>sources/kernel.list
	apt-get "${apt[@]}" --error-on=any update
	image=$(apt-cache "${apt[@]}" --no-all-versions show $meta |
		sed -n 's/^Depends: \([^ ,]*\).*/\1/p')
	apt-get "${apt[@]}" download "$image"
}

# Leaves vmlinuz and modules.cpio in the cache.
fetch_kernel() (
	local cached=$cache/$1 release modules

	[ -e "$cached" ] && return
	echo "fetching Linux $1"
	mkdir -p "$work/$1/kernel"
	cd "$work/$1"
	download_kernel "$1"
	dpkg-deb -x ./*.deb .
	[ -d lib/modules ] || ln -s usr/lib lib
	release=$(basename lib/modules/*)
	depmod -b . "$release"
	modules=$(modprobe -q -C /dev/null -d . -S "$release" -a --show-depends "${MODULES[@]}" |
		awk '$1 == "insmod" { print $2 }' | sort -u) || true
	mkdir -p "modules/lib/modules/$release"
	# shellcheck disable=SC2086 # a list of paths
	cp $modules "lib/modules/$release"/modules.{builtin,builtin.modinfo,order} \
		"modules/lib/modules/$release"
	find modules -name '*.xz' -exec unxz {} +
	depmod -b modules "$release"
	archive modules >kernel/modules.cpio
	mv boot/vmlinuz-* kernel/vmlinuz
	mv kernel "$cached"
)

archive() {
	(cd "$1" && find . | cpio --quiet -o -H newc -R 0:0)
}

# The guest's files: busybox, our programs laid out as in the repository, and their libraries.
build_root() {
	local root=$work/root name tool

	mkdir -p "$root"/{bin,sbin,etc,dev,proc,sys,run,tmp,var/tmp,tideline/build/tests/live}
	cp "$(command -v busybox)" "$root/bin"
	cp "$repository/tests/kernels/init.sh" "$root/init"
	cp -r "$repository"/{examples,tests} "$root/tideline"
	echo "${RUN:-tests/run.sh build/tests/live/*}" >"$root/command"
	strip -o "$root/tideline/build/tideline" "$build/tideline"
	cp "$build"/*.so "$root/tideline/build"
	for name in ${TESTS:-$(basename -s .c "$repository"/tests/live/*.c)}; do
		strip -o "$root/tideline/build/tests/live/$name" "$build/tests/live/$name"
	done
	(cd "$build" && find . \( -path './tests/workloads/*' -o -path './examples/*' \) \
		-type f -executable -exec cp --parents -t "$root/tideline/build" {} +)
	for tool in "${TOOLS[@]}"; do
		cp "$(command -v "$tool")" "$root/bin" || die "no $tool: run make setup"
	done
	cp /etc/mke2fs.conf "$root/etc"
	# glibc loads libgcc_s by hand, for pthread_exit; the C++ workloads bring it along.
	{ find "$root" -type f -executable -exec ldd {} + 2>/dev/null || true; } |
		grep -Eo '[[:space:]]/(usr/)?lib[^ ]*' | sort -u | xargs cp -L --parents -t "$root"
	chmod -R a+rX "$root"
	archive "$root" >"$work/root.cpio"
}

# The first serial port carries the kernel's log, and the second the tests' output.
boot() {
	local console=$cache/$1/console.log output=$cache/$1/tests.log
	local options="console=ttyS0 loglevel=5 panic=-1 oops=panic softlockup_panic=1"

	options+=" mitigations=off tsc=reliable"
	[ "$1" = 6.12 ] && options+=" preempt=full"
	cat "$work/root.cpio" "$cache/$1/modules.cpio" >"$work/$1.cpio"
	# With a thread for each CPU, QEMU 7.2 can keep running code that the kernel has since
	# patched, and then spins for ever where a tracepoint was being switched on.
	timeout --foreground "${TIME_LIMIT:-900}" qemu-system-x86_64 -accel tcg,thread=single \
		-smp 2 -m 2G -nodefaults -display none -no-reboot -serial "file:$console" \
		-serial stdio -kernel "$cache/$1/vmlinuz" -initrd "$work/$1.cpio" \
		-append "$options" </dev/null | tee "$output" || echo "QEMU failed or ran out of time"
	if grep -E -m 1 -A 40 'WARNING: CPU|BUG:|Oops|Kernel panic|detected stall' "$console"; then
		echo "the kernel complained: see $console"
		return 1
	fi
	echo "took $SECONDS s"
	grep -qx 'guest: passed' "$output"
}

[ $# -ge 1 ] || die "usage: run.sh BUILD [5.10|6.1|6.12]..."
[ "$(uname -m)" = x86_64 ] || die "the guests are x86-64, and run this machine's programs"
repository=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
shift
[ $# -gt 0 ] || set -- 5.10 6.12
cache=$build/kernels
mkdir -p "$cache"
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

build_root
for kernel; do
	fetch_kernel "$kernel"
done
# Side by side, as each guest uses one of this machine's CPUs.
SECONDS=0
declare -A guests
for kernel; do
	(boot "$kernel" | sed -u "s/^/$kernel\t/") &
	guests[$kernel]=$!
done
failed=()
for kernel; do
	wait "${guests[$kernel]}" || failed+=("$kernel")
done
[ ${#failed[@]} -eq 0 ] || die "failed on Linux ${failed[*]}"
