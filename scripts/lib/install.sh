# shellcheck shell=bash
# The ways to install a program, for tools.sh. Each fails quietly where it does not apply,
# so a recipe can chain them with ||. Standard output is kept for paths.

# The same directory as pgserver.ToolsDir.
tools=${PGFLATLINE_TOOLS:-/var/tmp/pgflatline-tools-$EUID}
unpacked=$tools/debian
# When we are root, PostgreSQL runs as another user, who must be able to read it.
umask 022

say() { echo "$*" >&2; }
die() {
  say "tools.sh: $*"
  exit 1
}
have() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  say "$output"
  return 1
}

check_tools_dir() {
  [[ $tools == /* ]] || die "PGFLATLINE_TOOLS must be an absolute path, not '$tools'"
  [[ -e $tools || -L $tools ]] || return 0
  [[ -O $tools && -n $(find "$tools" -maxdepth 0 -user "$EUID") ]] ||
    die "another user owns the tools directory $tools: set PGFLATLINE_TOOLS to one of your own"
  [[ -z $(find -H "$tools" -maxdepth 0 -perm -002) ]] ||
    die "anyone can write to the tools directory $tools: set PGFLATLINE_TOOLS to one of your own"
}

make_tools_dir() {
  mkdir -p "$tools" || die "cannot create $tools: set PGFLATLINE_TOOLS to a directory of your own"
  check_tools_dir
}

# find_program NAME... prints the first that is installed. It looks where testenv.Tool does.
find_program() {
  local dir name
  for dir in "" /usr/sbin/ "$tools"/bin/ "$tools"/*/bin/; do
    for name in "$@"; do
      command -v "$dir$name" && return
    done
  done
  return 1
}

# apt_install PACKAGE... needs root, or sudo without a prompt.
apt_install() {
  have apt-get || return
  local command=(bash scripts/lib/apt-install.sh "$@")
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return
    command=(sudo -n "${command[@]}")
  fi
  say "Installing $1 with apt."
  quietly "${command[@]}"
}

brew_install() {
  have brew || return
  say "Installing $1 with Homebrew."
  quietly brew install "$@"
}

# conda_install DIRECTORY PACKAGE
conda_install() {
  have micromamba || return
  say "Installing $2 from conda-forge into $tools/$1."
  make_tools_dir
  quietly micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$tools/$1" "$2"
}

# go_build DIRECTORY MODULE@VERSION PACKAGE... builds programs from their makers' source, and prints the directory.
# It is no bin directory, so that find_program does not take them for the usual versions.
go_build() (
  target=$tools/$1 module=$2
  shift 2
  [[ -e $target/built ]] && echo "$target" && return
  say "Building $module into $target, which takes a quarter of an hour or less."
  make_tools_dir
  # "go install" refuses a module with replace directives, and a module in the cache cannot be written to.
  copy=$(mktemp -d) && cd "$copy" && mkdir -p "$target" || return
  trap 'rm -rf "$copy"' EXIT
  quietly go mod download "$module" && cp -R "$(go list -m -f '{{.Dir}}' "$module")/." . && chmod -R u+w . || return
  CGO_ENABLED=0 GOWORK=off quietly go build -mod=mod -trimpath -buildvcs=false -o "$target/" "$@" && touch "$target/built" && echo "$target"
)

# debian_unpack PACKAGE... extracts packages, and what they need that the system lacks,
# under $unpacked. It needs no root, because apt keeps its lists in a directory of ours.
debian_unpack() (
  have apt-get || return
  say "Unpacking Debian's $1 into $unpacked."
  make_tools_dir
  state=$(mktemp -d) || return
  trap 'rm -rf "$state"' EXIT
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$unpacked" || return
  apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=true)
  # One unreachable source must not stop an install from another.
  quietly "${apt[@]}" update || true
  quietly "${apt[@]}" install --yes --download-only --no-install-recommends "$@" || return
  for package in "$state"/archives/*.deb; do
    dpkg -x "$package" "$unpacked" || return
  done
)

# expose DIRECTORY PROGRAM... writes launchers that let unpacked programs find their libraries.
# They start in $start_in, if that is set.
expose() {
  local dir=$1 program library libraries=$unpacked/usr/lib
  shift
  for library in "$unpacked"/{usr/,}lib/*-linux-gnu*; do
    [[ ! -d $library ]] || libraries+=:$library
  done
  mkdir -p "$dir" || return
  for program in "$@"; do
    printf '#!/bin/bash\ncd %q && LD_LIBRARY_PATH=%q exec %q "$@"\n' "${start_in:-.}" "$libraries" "$program" \
      >"$dir/${program##*/}" && chmod +x "$dir/${program##*/}" || return
  done
}
