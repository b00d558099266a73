# Bash completion for plait. The program itself says what may follow; where it says nothing, bash completes a path.
_plait() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _plait plait
