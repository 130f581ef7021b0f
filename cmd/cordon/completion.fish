# Completion for cordon in fish.

function __cordon_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l partial (commandline --current-token --cut-at-cursor)
    set -l found (command cordon __complete -- $words[2..] "$partial" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$partial"
    end
end

complete --command cordon --no-files --arguments '(__cordon_complete)'
