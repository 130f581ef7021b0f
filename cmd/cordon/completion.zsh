#compdef cordon
# Completion for cordon in zsh.

_cordon() {
	local line
	local -a plain prefixes
	for line in ${(f)"$(command cordon __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"}; do
		if [[ $line == *:$'\t'* ]]; then
			prefixes+=(${line%%$'\t'*})
		else
			plain+=(${${line%$'\t'}/$'\t'/:})
		fi
	done
	compadd -S '' -a prefixes
	_describe cordon plain || _files
}

if [[ $funcstack[1] == _cordon ]]; then
	_cordon "$@"
else
	compdef _cordon cordon
fi
