#!/usr/bin/env bash
# Links the real programs that the tests and the demo run into .tools/bin.
#   tools.sh NAME...
# Each comes from the first of: KUBEBUILDER_ASSETS or the PATH; conda-forge, by
# micromamba, mamba or conda; a Debian package, unpacked; setup-envtest or `go install`.
# It installs nothing outside .tools/; system-packages.sh does that, and asks first.
set -euo pipefail
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools
kubernetes=1.34.3
mkdir -p "$tools/bin"

# describe sets how to get the program $1: its file name, conda, Debian and Go
# package, and a pattern for its version where that matters.
describe() {
  file=$1 conda='' deb='' go='' version='' flag=''
  case $1 in
    etcd) conda=etcd go=envtest ;;
    kube-apiserver) conda=kubernetes-server=$kubernetes go=envtest ;;
    kube-apiserver-oldest) file=kube-apiserver conda=kubernetes-server=1.30.3 version='^$' ;;
    kube-controller-manager | kube-scheduler | kubelet) conda=kubernetes-server=$kubernetes ;;
    kubectl) conda=kubernetes-client=$kubernetes go=envtest version='v1\.3[3-9]\.' flag='version --client' ;;
    cosign2) file=cosign conda=cosign=2.6.0
      go=github.com/sigstore/cosign/v2/cmd/cosign@v2.6.0 version='v?2\.[6-9]\.' ;;
    cosign3) file=cosign conda=cosign=3.0.4
      go=github.com/sigstore/cosign/v3/cmd/cosign@v3.0.4 version='v?3\.0\.' ;;
    helm3) file=helm conda=kubernetes-helm=3.15.1 go=helm.sh/helm/v3/cmd/helm@v3.15.1 version='"v3\.1[3-9]\.' ;;
    # packaging/dist/helm.go pins the same version for the image with Helm.
    helm) conda=kubernetes-helm=4.2.0 go=helm.sh/helm/v4/cmd/helm@v4.2.0 version='"v4\.' ;;
    kustomize) conda=kustomize=5.8.1 go=sigs.k8s.io/kustomize/kustomize/v5@v5.8.1 version='v?5\.8\.' ;;
    age-keygen) conda=age=1.3.1 go=filippo.io/age/cmd/age-keygen@v1.3.2 ;;
    sops) conda=go-sops=3.13.1 go=github.com/getsops/sops/v3/cmd/sops@v3.13.1 ;;
    oras) conda=oras go=oras.land/oras/cmd/oras@v1.2.2 ;;
    crane) conda=crane go=github.com/google/go-containerregistry/cmd/crane@v0.22.1 ;;
    docker-registry) go=github.com/distribution/distribution/v3/cmd/registry@v3.1.1 ;;
    nfpm) go=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 version='v?2\.48\.0' flag=--version ;;
    chromedriver) ;;
    promtool) deb='promtool prometheus' ;;
    qemu-aarch64 | qemu-arm) file=$1-static deb=qemu-user-static ;;
    golangci-lint) conda=golangci-lint=2.12.2
      go=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2 version='version v?2\.1[2-9]\.' ;;
    *) echo "tools.sh: unknown program $1" >&2 && exit 2 ;;
  esac
}

from_machine() {
  found=$(PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH command -v "$file") || return
  [[ $found != "$tools"/* ]] || return
  [[ -z $version ]] || [[ $("$found" ${flag:-version} 2>&1) =~ (Version:\ +|has\ )$version ]]
}

from_conda() {
  local manager prefix=$tools/conda/${conda//=/-}
  [[ -n $conda ]] && manager=$(command -v micromamba || command -v mamba || command -v conda) || return
  found=$prefix/bin/$file
  [[ -x $found ]] && return
  echo "installing $conda from conda-forge" >&2
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$conda" >&2 &&
    [[ -x $found ]]
}

# from_deb installs nothing, so it needs no root and starts no service.
from_deb() {
  local package
  command -v apt-get >/dev/null || return
  for package in $deb; do
    found=$tools/deb/$package/usr/bin/$file
    [[ -x $found ]] && return
    mkdir -p "$tools/deb/$package"
    (cd "$tools/deb/$package" && apt-get download -qq "$package" 2>/dev/null && dpkg -x ./*.deb . && rm ./*.deb) &&
      [[ -x $found ]] && return
  done
  return 1
}

from_go() {
  local package=${go%@*}
  [[ -n $go ]] || return
  echo "installing $file with Go" >&2
  if [[ $go == envtest ]]; then
    found=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${kubernetes%.*}.x" \
      --bin-dir "$tools/envtest" -p path)/$file
  else
    found=$tools/go/$1/${package##*/}
    GOBIN=$tools/go/$1 go install "$go"
  fi
  [[ -x $found ]]
}

# A root that systemd can boot. It has no procps, which the package must not need.
debian() {
  [[ ! -d $tools/debian ]] || return 0
  echo "building a Debian root with debootstrap" >&2
  rm -rf --one-file-system "$tools/debian.new"
  PATH=$PATH:/usr/sbin unshare --mount debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus \
    bookworm "$tools/debian.new" >"$tools/debian.log"
  mv "$tools/debian.new" "$tools/debian"
}

# containerd_of unpacks the containerd of another Debian suite, such as testing. They come from the mirror
# that apt is set up for, through a state folder of their own, so the machine's lists and packages stay as they are.
containerd_of() {
  local suite=$1 dir=$tools/containerd/$1 mirror options
  [[ ! -d $dir ]] || return 0
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || { echo "tools.sh: apt knows no Debian mirror; run apt-get update on Debian" >&2 && exit 1; }
  echo "unpacking containerd from Debian $suite" >&2
  rm -rf "$dir.new"
  mkdir -p "$dir.new/apt/lists/partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
    >"$dir.new/apt/sources.list"
  options=(-qq -o "Dir::State=$dir.new/apt" -o "Dir::Cache=$dir.new/apt" -o Dir::State::status=/dev/null
    -o "Dir::Etc::SourceList=$dir.new/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o Acquire::Languages=none -o APT::Sandbox::User=root)
  apt-get "${options[@]}" update --error-on=any
  (cd "$dir.new/apt" && apt-get "${options[@]}" download containerd && dpkg -x ./containerd_*.deb ..)
  rm -r "$dir.new/apt"
  mv "$dir.new" "$dir"
}

for name; do
  [[ $name != debian ]] || { debian; continue; }
  [[ $name != containerd-* ]] || { containerd_of "${name#containerd-}"; continue; }
  describe "$name"
  [[ -x $tools/bin/$name ]] && continue
  if from_machine || from_conda || from_deb || from_go "$name"; then
    ln -sfn "$found" "$tools/bin/$name"
  elif [[ $name == chromedriver ]]; then
    echo "No chromedriver on the PATH, so the browser test is left out. \`make system-packages\` installs it." >&2
  else
    echo "tools.sh: cannot get $name; put $file on the PATH, or install micromamba" >&2
    exit 1
  fi
done
