#!/usr/bin/env bash
# Completion for mesh in bash 4.4 or later. Source it, or let bash-completion find it.

# Sets the caller's options, values (the choices of each option that takes one) and operands (the
# choices of each in turn, and last those of all the rest). Fails for what is no command.
# shellcheck disable=SC2034,SC2317
_mesh_syntax() {
  case $1 in
    # The build puts a case for each command here.
    *) return 1 ;;
  esac
}

# Sets the caller's words to those up to the cursor, joining again what bash cut at = and :, and
# origins to where each begins in COMP_WORDS.
_mesh_words() {
  local line=${COMP_LINE:0:COMP_POINT} at word
  for ((at = 0; at <= COMP_CWORD; at++)); do
    if ((at == 0)) || [[ $line == [[:space:]]* ]]; then words+=('') origins+=("$at"); fi
    line=${line#"${line%%[![:space:]]*}"}
    word=${COMP_WORDS[at]-}
    ((at < COMP_CWORD)) || word=$line
    words[-1]+=$word
    line=${line:${#word}}
  done
}

# Sets the caller's path to what a typed word names. Nothing in the word is run.
_mesh_path() {
  path=${1//[\"\'\\]/}
  # shellcheck disable=SC2088 # It is the typed tilde that is looked for.
  [[ $path != '~/'* ]] || path=$HOME/${path:2}
}

# _mesh_offer CHOICES: adds those that begin with the caller's typed.
_mesh_offer() {
  local choice choices name path
  read -ra choices <<<"$1"
  for choice in "${choices[@]}"; do
    case $choice in
      '<files>') compopt -o default ;;
      '<folders>') compopt -o dirnames ;;
      '<'*)
        _mesh_path "${words[0]}"
        while IFS=$'\t' read -r name _; do
          [[ $name != "${typed##*,}"* ]] ||
            COMPREPLY+=("${typed%"${typed##*,}"}$(printf %q "$name")")
        done < <("$path" __names "${choice//[<>]/}" --dir="$dir" 2>/dev/null </dev/null)
        ;;
      "$typed"*) COMPREPLY+=("$choice") ;;
    esac
  done
}

# _mesh_offer_command AT: completes the user's own command, which begins at that word.
_mesh_offer_command() {
  if declare -F _command_offset >/dev/null; then
    _command_offset "${origins[$1]}"
  elif (($1 == ${#words[@]} - 1)) && [[ ${words[-1]} != */* ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "${words[-1]}")
  else
    compopt -o default
  fi
}

_mesh() {
  local IFS=$' \t\n' words=() origins=() options=() operands=() at word path
  local command=${1##*/} dir='' typed='' wanting='' count=0 ended='' choices
  local -A values=()
  COMPREPLY=()
  _mesh_words
  _mesh_syntax "$command" || return 0
  for ((at = 1; at < ${#words[@]}; at++)); do
    word=${words[at]}
    choices=${operands[count]-${operands[-1]}}
    if [[ -z $wanting && $choices == '<command>' && (-n $ended || $word != -*) ]]; then
      _mesh_offer_command "$at"
      return 0
    elif ((at == ${#words[@]} - 1)); then
      typed=$word
    elif [[ -n $wanting ]]; then
      [[ $wanting != --dir ]] || { _mesh_path "$word" && dir=$path; }
      wanting=''
    elif [[ -n $ended || $word != -?* ]]; then
      if ((count == 0)) && _mesh_syntax "$command $word"; then
        command+=" $word"
      else
        count=$((count + 1))
      fi
    elif [[ $word == -- ]]; then
      ended=yes
    elif [[ $word == --dir=* ]]; then
      _mesh_path "${word#*=}" && dir=$path
    elif [[ -n ${values[$word]+set} ]]; then
      wanting=$word
    fi
  done
  if [[ -z $wanting$ended && $typed == --*=* ]]; then wanting=${typed%%=*} typed=${typed#*=}; fi
  if [[ -n $wanting ]]; then
    _mesh_offer "${values[$wanting]-}"
  elif [[ -z $ended && $typed == -* ]]; then
    _mesh_offer "${options[*]}"
  else
    _mesh_offer "${choices-}"
  fi
}

complete -F _mesh mesh mesh-node mesh-sim
