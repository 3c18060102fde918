#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: sets the machine up, runs the live tests and powers off.

export PATH=/bin TEST_GUEST=1 TEST_TIME_LIMIT=900

set_up() {
	ln -s /bin/busybox /sbin/modprobe
	ln -s /proc/self/fd /dev/fd
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mount -t tmpfs tmpfs /tmp
	chmod 1777 /var/tmp
	printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >/etc/passwd
	printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group
	# The others make devices when they load, so a test asks for them itself.
	for module in loop dm-mod dm-delay fuse overlay; do
		modprobe -q $module
	done
}

# A kernel that lacks the choice ignores the option without a word.
check_preemption() {
	grep -q preempt=full /proc/cmdline || return 0
	mount -t debugfs debugfs /sys/kernel/debug
	modes=$(cat /sys/kernel/debug/sched/preempt)
	umount /sys/kernel/debug
	echo "guest: preemption is $modes"
	echo "$modes" | grep -qF '(full)'
}

/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
exec >"$TESTS_PORT" 2>&1
stty -F "$TESTS_PORT" -opost
set_up
echo "guest: Linux $(uname -r)"
cd /tideline && check_preemption && sh /command && echo "guest: passed"
# Setting the port waits until its output has drained.
stty -F "$TESTS_PORT" opost
poweroff -f
