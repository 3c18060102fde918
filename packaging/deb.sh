#!/bin/bash
# Makes a package of the files in FOLDER/debian/tideline, and leaves it beside FOLDER.
# usage: deb.sh FOLDER VERSION MAINTAINER
set -euo pipefail
umask 022

cd "$1"
root=debian/tideline
programs=("$root/usr/bin/tideline" "$root"/usr/lib/tideline/*.so)
strip "${programs[@]}"
gzip -9n $root/usr/share/man/man1/tideline.1

# dpkg-shlibdeps expects a source package around it.
touch debian/control
mkdir $root/DEBIAN
depends=$(dpkg-shlibdeps --warnings=0 -O "${programs[@]}")
cat >$root/DEBIAN/control <<END
Package: tideline
Version: $2
Architecture: $(dpkg --print-architecture)
Maintainer: $3
Installed-Size: $(du -sk $root/usr | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Section: devel
Priority: optional
Description: eBPF tracer of memory, marks and block I/O
 Attaches to a running process and finds its leaks, with their stacks, in the
 heap and in device pools. Shows block latency, and puts both on one timeline.
END
# Python writes its bytecode beside the module when root imports it.
cat >$root/DEBIAN/prerm <<'END'
#!/bin/sh
rm -rf "$DPKG_ROOT/usr/lib/tideline/python/__pycache__"
END
chmod 755 $root/DEBIAN/prerm
(cd $root && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build $root "$(realpath ..)"
