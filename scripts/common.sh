# shellcheck shell=bash
# What the scripts share. They run from the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_missing PACKAGE...: asks for root only if there is something to do.
install_missing() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# packages PART: those under that heading of .ci/packages, and all above it.
packages() {
  awk -v part="# $1" '/^#/ { if (found) exit; found = index($0, part) == 1; next } NF' .ci/packages
}

# configure DIRECTORY OPTION...
configure() {
  local generator=()
  [[ -f $1/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B "$1" "${generator[@]}" "${@:2}" | { grep mpiwatch: || true; }
}
