# shellcheck shell=bash
# Completion for cordon in bash.

_cordon() {
	local line=${COMP_LINE:0:COMP_POINT} word words
	# COMP_WORDS is also split at colons and equals signs, which rules and variables hold.
	read -ra words <<<"$line"
	[[ $line == *[[:space:]] ]] && words+=("")
	COMPREPLY=()
	while read -r word _; do
		[[ ${words[${#words[@]} - 1]} == *: ]] || COMPREPLY+=("$word")
	done < <(command cordon __complete -- "${words[@]:1}" 2>/dev/null)
	if [[ ${COMPREPLY[0]:-} == *: ]]; then
		compopt -o nospace 2>/dev/null
	fi
}

complete -o default -F _cordon cordon
