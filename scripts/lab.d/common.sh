# shellcheck shell=bash
# Shared by the lab's scripts. $tree names the unpacked Debian packages.

# tool PROGRAM ARG... runs one of the tree's programs with the tree's libraries,
# which needs neither root nor a chroot.
tool() {
	(exec_tool "$@")
}

# exec_tool replaces the shell with the program, which then dies with its parent.
exec_tool() {
	local libraries=${tree:?}/usr/lib/x86_64-linux-gnu name=$1 file=$1
	shift
	[[ $name != modinfo ]] || file=kmod
	exec setpriv --pdeathsig KILL "$libraries/ld-linux-x86-64.so.2" \
		--library-path "$libraries" --argv0 "$name" "$tree/usr/bin/$file" "$@"
}
