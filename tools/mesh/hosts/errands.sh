#!/bin/sh
# What `mesh up --hosts` and `mesh down --hosts` do on each host. It is built into `mesh`.
#
# Arguments: ERRAND NAME DIR BUNDLE [WORD]..., where DIR and BUNDLE may be empty. A token or an
# archive follows on stdin. The host's mesh may be of another version, so only its command line is
# relied on.

errand=$1 name=$2 dir=$3 bundle=$4
shift 4

# Login scripts may print anything, so each answer has a mark and a line of its own.
say() { printf '\nmesh-says %s %s\n' "$1" "$2"; }
fail() {
  say error "$(printf %s "$1" | tr '\n' ' ')"
  exit 1
}

# Succeeds and sets $bin if there is a mesh in that folder.
take_mesh_in() { [ -x "$1/mesh" ] && [ -x "$1/mesh-node" ] && bin=$1; }

# An installed mesh comes first, then the copy of this bundle, and then the latest copy of any.
find_mesh() {
  bin='' source=installed
  found=$(command -v mesh-node) && take_mesh_in "${found%/*}" && return
  take_mesh_in "$HOME/.local/bin" && return
  source=copied
  take_mesh_in "$copies/${bundle:-$arch}/bin" || take_mesh_in "$copies/$arch/bin" || source=none
}

# Runs mesh on the member's folder, and leaves its output, less notes and warnings, in $answer.
ask() {
  [ -n "$bin" ] || fail "mesh is no longer there; run \`mesh up --hosts\` to copy it again"
  answer=$(MESH_AUTOSTART=0 "$bin/mesh" --dir "$dir" "$@" 2>&1 </dev/null) ||
    fail "$(printf '%s\n' "$answer" | sed -n '$s/^\(mesh: \)\{0,1\}//p')"
  answer=$(printf '%s\n' "$answer" | sed '/^mesh: /d' | tail -n 1)
}

is_running() { [ -e "$dir/lock" ] && ! flock -sn "$dir/lock" true; }

# Hosts may share a file system, and two must never take turns in one state folder.
check_claim() {
  claimant=$(readlink "$dir/claim") || return 0
  [ "$claimant" = "$name" ] || fail "$dir is the folder of the member $claimant; give each its \
own, as with --dir 'PATH/{name}', or after a change of name remove $dir/claim"
}

tell_status() {
  ask status --json
  say status "$answer"
}

look() {
  for tool in flock setsid; do
    command -v "$tool" >/dev/null || fail "$tool is missing there; install util-linux"
  done
  say arch "$arch"
  say source "$source"
  [ ! -e "$dir/identity" ] || say used yes
  is_running || return 0
  tell_status
  [ ! -f "$dir/started-with" ] || [ "$(cat "$dir/started-with")" = "$*" ] || say changed yes
}

has_copy() { [ ! -d "$copies/$bundle" ] || say present yes; }

# Hosts that share a home may do this at once. Each unpacks aside, and the first rename stands.
copy() {
  why=$(mkdir -p "$copies" 2>&1) || fail "$why"
  stage=$(mktemp -d "$copies/.partial-XXXXXX" 2>&1) || fail "$stage"
  trap 'rm -rf "$stage"' EXIT
  trap 'exit 1' HUP PIPE TERM
  why=$(tar -xzmf - --no-same-owner -C "$stage" 2>&1) ||
    fail "cannot unpack the bundle in $copies: $(printf '%s\n' "$why" | head -n 2)"
  why=$("$stage/mesh/bin/mesh-node" --version 2>&1) ||
    fail "the bundle does not run there: $(printf '%s\n' "$why" | head -n 1); see its file NEEDS"
  why=$(mv -T "$stage/mesh" "$copies/$bundle" 2>&1) || [ -d "$copies/$bundle" ] || fail "$why"
  ln -sfT "$bundle" "$copies/$arch" 2>/dev/null || true
}

start() {
  IFS= read -r token
  options=$*
  for word; do
    shift
    case $word in \~/*) word=$HOME/${word#??} ;; esac
    set -- "$@" "$word"
  done
  why=$( (mkdir -p "$(dirname "$dir")" && umask 077 && mkdir -p "$dir" && touch "$dir/log") 2>&1) ||
    fail "$why; name another folder with --dir"
  ln -sT "$name" "$dir/claim" 2>/dev/null || check_claim
  logged=$(wc -c <"$dir/log")
  # In a session of its own and with none of this one's streams, it outlives the connection. It
  # writes a byte to descriptor 3 when it is ready.
  ready=$(MESH_JOIN=$token setsid -f "$bin/mesh-node" --dir "$dir" --name "$name" "$@" \
    --ready-fd 3 3>&1 </dev/null >/dev/null 2>>"$dir/log" | wc -c)
  if [ "$ready" -eq 0 ]; then
    why=$(tail -c "+$((logged + 1))" "$dir/log" | tail -n 1)
    why=${why#mesh-node: }
    fail "${why:-mesh-node gave no reason; see $dir/log}"
  fi
  printf '%s\n' "$options" >"$dir/started-with"
  say filesystem "$(stat -f -c %T "$dir")"
  tell_status
}

stop() {
  is_running || return 0
  ask down
  say stopped yes
}

cd 2>/dev/null || fail "the user has no home folder there; make $HOME"
unset MESH_DIR MESH_JOIN
arch=$(uname -m)
copies=${XDG_DATA_HOME:-$HOME/.local/share}/mesh-bundles
case $dir in
  '') dir=${XDG_STATE_HOME:-$HOME/.local/state}/mesh-hosts/$name ;;
  /*) ;;
  *) dir=$HOME/${dir#\~/} ;;
esac
say dir "$dir"
check_claim
find_mesh
[ -z "$bin" ] || say mesh "$bin/mesh"
case $errand in
  look) look "$@" ;;
  has-copy) has_copy ;;
  copy) copy ;;
  start) start "$@" ;;
  stop) stop ;;
  ask) ask "$@" && say answer "$answer" ;;
esac
say finished yes
