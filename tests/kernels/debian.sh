# shellcheck shell=bash
# Debian's packages for any release and architecture, leaving the system's apt and dpkg alone.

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

# private_apt SUITE ARCHITECTURE: from here on, apt keeps its state in the current folder.
private_apt() {
	local archive=Debian uri

	[[ $1 = *-security ]] && archive=Debian-Security
	uri=$(mirror $archive)
	mkdir sources lists
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $1 main" \
		>sources/private.list
	APT=(-qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$PWD/sources"
		-o "Dir::State=$PWD" -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null
		-o Dir::Cache::pkgcache=packages.bin -o "APT::Architecture=$2"
		-o "APT::Architectures=$2" -o Acquire::Languages=none
		-o "APT::Sandbox::User=$(id -un)")
	apt-get "${APT[@]}" --error-on=any update
}

# unpack FOLDER PACKAGE...: the packages and what they depend on.
unpack() {
	local folder=$1 names
	shift

	names=$(apt-get "${APT[@]}" --simulate --no-install-recommends install "$@" |
		awk '$1 == "Inst" { print $2 }')
	# shellcheck disable=SC2086 # a list of names
	apt-get "${APT[@]}" download $names
	mkdir -p "$folder"
	printf '%s\n' ./*.deb | xargs -P "$(nproc)" -I {} dpkg-deb -x {} "$folder"
}
