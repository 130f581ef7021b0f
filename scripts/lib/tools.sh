# shellcheck shell=bash
# Tools of pinned versions that are no part of go.mod. They are kept in the user's cache.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/cordon-tools

# conda_tool NAME=VERSION... prints a folder that holds those packages' programs, from conda-forge.
conda_tool() {
	local dir=$tools/conda/${1/=/-}
	if [[ ! -e $dir/.complete ]]; then
		say "installing $* from conda-forge"
		micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@" >&2 || return
		touch "$dir/.complete"
	fi
	echo "$dir/bin"
}

# go_tool PACKAGE@VERSION prints a folder that holds that program.
go_tool() {
	local dir=$tools/go/$1
	if [[ ! -d $dir ]]; then
		say "building $1"
		GOBIN=$dir go install "$1" >&2 || return
	fi
	echo "$dir"
}

# debian_tool SUITE PACKAGE... prints a folder with those packages unpacked in it. They come from
# the Debian mirror that this machine uses, and nothing is installed.
debian_tool() {
	local suite=$1 dir=$tools/debian/$1-$2 mirror deb
	shift
	if [[ ! -e $dir/.complete ]]; then
		say "unpacking $* from Debian $suite"
		# shellcheck disable=SC2016 # apt expands it.
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
		[[ $mirror ]] || die "this needs a Debian machine on which apt-get update has run"
		mkdir -p "$dir/apt/lists/partial"
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$dir/apt/sources.list"
		local apt=(apt-get -qq -o "Dir::Etc::SourceList=$dir/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
			-o "Dir::State::Lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt" -o Dir::State::Status=/dev/null
			-o "APT::Sandbox::User=$(id -un)")
		(cd "$dir/apt" && "${apt[@]}" update && "${apt[@]}" download "$@") >&2 || return
		for deb in "$dir"/apt/*.deb; do
			dpkg-deb --extract "$deb" "$dir" || return
		done
		rm -r "$dir/apt"
		touch "$dir/.complete"
	fi
	echo "$dir"
}
