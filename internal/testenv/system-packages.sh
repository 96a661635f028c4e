#!/usr/bin/env bash
# The Debian packages that some tests need, and that do not work when unpacked under .tools/.
#   system-packages.sh missing node|browser    print the packages that this machine lacks
#   system-packages.sh install                 install them all; it asks first, except in CI
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# Each entry is PROGRAM:PACKAGE. The node's list includes the programs that test the release's packages.
node=(containerd:containerd runc:runc socat:socat ip:iproute2 /usr/lib/cni/bridge:containernetworking-plugins
  systemd-nspawn:systemd-container debootstrap:debootstrap zsh:zsh fish:fish groff:groff-base rpm:rpm
  /usr/share/bash-completion/bash_completion:bash-completion)
browser=(chromedriver:chromium chromedriver:chromium-driver chromedriver:fonts-dejavu-core)

missing() {
  local -n entries=$1
  local entry
  for entry in "${entries[@]}"; do
    [[ $entry == /* && -f ${entry%:*} ]] || command -v "${entry%:*}" >/dev/null || echo "${entry#*:}"
  done
  # The pods' image holds only this file, so it must be static.
  if [[ $1 == node ]] && { [[ ! -x /bin/busybox ]] || ldd /bin/busybox >/dev/null 2>&1; }; then
    echo busybox-static
  fi
}

install() {
  local packages
  mapfile -t packages < <(missing node && missing browser)
  ((${#packages[@]} > 0)) || return 0
  echo "The tests on a real node, of the packages and in a browser need: ${packages[*]}" >&2
  if [[ $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
    echo "Installing them needs root and apt-get." >&2
    return 1
  fi
  if [[ -z ${CI:-} ]]; then
    read -r -p "Install them on this machine with apt-get? [y/N] " || true
    [[ $REPLY == [yY]* ]] || { echo "Nothing was installed." >&2 && return 1; }
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >&2
}

"$@"
