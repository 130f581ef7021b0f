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
	local dir=$tools/go/${1##*/}
	if [[ ! -d $dir ]]; then
		say "building $1"
		GOBIN=$dir go install "$1" >&2 || return
	fi
	echo "$dir"
}
