#!/bin/bash
# Runs the live tests on Debian's cloud kernels, in QEMU. Needs neither root nor KVM.
#
# usage: run.sh BUILD KERNEL...     5.10, 6.1 or 6.12; with -arm64, BUILD/arm64's programs run
#   TESTS="heap stacks"   only these programs of tests/live
#   RUN="COMMAND"         a shell command to run in the guest instead
#   TIME_LIMIT=1800       seconds for each kernel
#   CPUS=2                virtual CPUs; they take turns on one of this machine's
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
# shellcheck source=tests/kernels/debian.sh
. "$(dirname "$0")/debian.sh"

MODULES=(loop dm-mod dm-delay null_blk zram fuse ext4 overlay mq-deadline crc32c_generic lzo-rle
	raid0 raid1 nvme)
TOOLS=(busybox dmsetup fio mkfs.ext4)

architecture_of() {
	[[ $1 = *-arm64 ]] && echo arm64 || echo amd64
}

# Downloads a kernel's package into the current folder.
download_kernel() {
	local architecture suite meta=linux-image-cloud image

	architecture=$(architecture_of "$1")
	case ${1%-arm64} in
	5.10) suite=bullseye ;;
	6.1) suite=bookworm ;;
	6.12) suite=bookworm-security meta=linux-image-6.12-cloud ;;
	*) die "no kernel $1: choose 5.10, 6.1 or 6.12, or one of them with -arm64" ;;
	esac
	private_apt $suite "$architecture"
	image=$(apt-cache "${APT[@]}" --no-all-versions show "$meta-$architecture" |
		sed -n 's/^Depends: \([^ ,]*\).*/\1/p')
	apt-get "${APT[@]}" download "$image"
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
	local root=$work/$1 programs=$build system='' triplet=x86_64-linux-gnu name tool
	local executables

	[ -e "$root.cpio" ] && return
	[ "$1" = arm64 ] && programs=$build/arm64 system=$cache/sysroot/arm64 triplet=aarch64-linux-gnu
	mkdir -p "$root"/{bin,sbin,lib,etc,dev,proc,sys,run,tmp,var/tmp,tideline/build/tests/live}
	cp "$repository/tests/kernels/init.sh" "$root/init"
	cp -r "$repository"/{examples,tests} "$root/tideline"
	echo "${RUN:-tests/run.sh build/tests/live/*}" >"$root/command"
	$triplet-strip -o "$root/tideline/build/tideline" "$programs/tideline"
	cp -r "$programs"/{*.so,python} "$root/tideline/build"
	for name in ${TESTS:-$(basename -s .c "$repository"/tests/live/*.c)}; do
		$triplet-strip -o "$root/tideline/build/tests/live/$name" "$programs/tests/live/$name"
	done
	(cd "$programs" && find tests/workloads examples -type f -executable \
		-exec cp --parents -t "$root/tideline/build" {} +)
	for tool in "${TOOLS[@]}"; do
		name=$(PATH=$system/usr/bin:$system/usr/sbin:$system/bin:$system/sbin type -P "$tool") ||
			die "no $tool: run make setup"
		cp "$name" "$root/bin"
	done
	cp "$system/etc/mke2fs.conf" "$root/etc"
	# glibc loads libgcc_s by hand, for pthread_exit; the C++ workloads bring it along.
	mapfile -t executables < <(find "$root" -type f -executable)
	"$repository/packaging/libraries.sh" \
		"$system/usr/lib/$triplet:$system/lib/$triplet:$system/usr/lib/$triplet/ceph" \
		"${executables[@]}" | xargs -d '\n' install -t "$root/lib"
	ln -s lib "$root/lib64"
	chmod -R a+rX "$root"
	archive "$root" >"$root.cpio"
}

# The first serial port carries the kernel's log, and the second the tests' output.
boot() {
	local console=$cache/$1/console.log output=$cache/$1/tests.log started=$SECONDS machine
	local options="loglevel=5 panic=-1 oops=panic softlockup_panic=1 mitigations=off"

	if [[ $1 = *-arm64 ]]; then
		# QEMU's own algorithm signs pointers far faster than the architecture's.
		machine=(qemu-system-aarch64 -machine virt -cpu "max,pauth-impdef=on,sve=off"
			-device "pci-serial,chardev=tests")
		options+=" console=ttyAMA0 TESTS_PORT=/dev/ttyS0"
	else
		machine=(qemu-system-x86_64 -device "isa-serial,chardev=tests,index=1")
		options+=" console=ttyS0 TESTS_PORT=/dev/ttyS1 tsc=reliable no_timer_check"
	fi
	# One NVMe namespace, which stores nothing, behind two controllers: a multipath disk.
	machine+=(-device "nvme-subsys,id=shelf" -device "nvme,subsys=shelf,serial=tideline"
		-device "nvme,subsys=shelf,serial=tideline" -device "nvme-ns,drive=nothing,shared=on"
		-blockdev "null-co,node-name=nothing,read-zeroes=on")
	[[ $1 = 6.12* ]] && options+=" preempt=full"
	cat "$work/$(architecture_of "$1").cpio" "$cache/$1/modules.cpio" >"$work/$1.cpio"
	# With a thread for each CPU, QEMU 7.2 can keep running code that the kernel has since
	# patched, and then spins for ever where a tracepoint was being switched on.
	timeout --foreground "${TIME_LIMIT:-1800}" "${machine[@]}" -accel tcg,thread=single \
		-smp "${CPUS:-2}" -m 2G -nodefaults -display none -no-reboot -serial "file:$console" \
		-chardev stdio,id=tests -kernel "$cache/$1/vmlinuz" -initrd "$work/$1.cpio" \
		-append "$options" </dev/null | tee "$output" || echo "QEMU failed or ran out of time"
	if grep -E -m 1 -A 40 'WARNING: CPU|BUG:|Oops|Kernel panic|detected stall' "$console"; then
		echo "the kernel complained: see $console"
		return 1
	fi
	echo "took $((SECONDS - started)) s"
	grep -qx 'guest: passed' "$output"
}

[ $# -ge 2 ] || die "usage: run.sh BUILD KERNEL..."
[ "$(uname -m)" = x86_64 ] || die "this needs an x86-64 machine, whose programs the guests run"
repository=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
shift
cache=$build/kernels
mkdir -p "$cache"
work=$(mktemp -d "$cache/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

for kernel; do
	fetch_kernel "$kernel"
	build_root "$(architecture_of "$kernel")"
done
# Side by side, as each guest uses one of this machine's CPUs.
for kernel; do
	[ "$(jobs -r | wc -l)" -lt "$(nproc)" ] || wait -n || true
	(boot "$kernel" | sed -u "s/^/$kernel\t/" && touch "$work/$kernel.passed") &
done
wait
failed=()
for kernel; do
	[ -e "$work/$kernel.passed" ] || failed+=("$kernel")
done
[ ${#failed[@]} -eq 0 ] || die "failed on Linux ${failed[*]}"
