#compdef mesh mesh-node mesh-sim
# Completion for mesh in zsh. Its folder must be in $fpath before compinit runs.

# Sets the caller's specs, for _arguments, and below, its commands. Fails for what is no command.
_mesh_syntax() {
  case $1 in
    # The build puts a case for each command here.
    *) return 1 ;;
  esac
}

# _mesh_offer CHOICE...
_mesh_offer() {
  local choice line kind listed missing=1
  local -a names
  compset -P '*,'
  for choice in "$@"; do
    case $choice in
      '<files>') _files && missing=0 ;;
      '<folders>') _files -/ && missing=0 ;;
      '<'*)
        kind=${choice//[<>]/}
        names=()
        listed=$($mesh_program __names $kind --dir=$mesh_dir 2>/dev/null </dev/null)
        for line in ${(f)listed}; do
          names+=("${${line%%$'\t'*}//:/\\:}:${line#*$'\t'}")
        done
        _describe -t $kind $kind names && missing=0
        ;;
      *) compadd -- $choice && missing=0 ;;
    esac
  done
  return missing
}

# _mesh_after COMMAND: completes the words that follow it.
_mesh_after() {
  local curcontext=$curcontext state state_descr
  local -a specs below line
  local -A opt_args
  _mesh_syntax $1 || return 1
  _arguments -C -s -S : $specs && return 0
  case $state in
    name) _describe -t commands command below ;;
    below) _mesh_after "$1 $words[1]" ;;
    command) _normal ;;
    *) return 1 ;;
  esac
}

local mesh_program=${${(Q)words[1]}/#\~\//$HOME/} mesh_dir='' at
for ((at = 2; at < CURRENT; at++)); do
  case $words[at] in
    --) break ;;
    --dir) mesh_dir=${(Q)words[at + 1]} ;;
    --dir=*) mesh_dir=${(Q)words[at]#*=} ;;
  esac
done
mesh_dir=${mesh_dir/#\~\//$HOME/}
_mesh_after $service
