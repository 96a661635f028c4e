# What the scripts of the cases share. A case lives in the Namespace of its own name.
set -euo pipefail
namespace=$(basename "$(dirname "$0")")

k() { kubectl -n "$namespace" "$@"; }
fail() { echo "FAIL: $*" >&2; exit 1; }
alive() { want "$1" '{.metadata.deletionTimestamp}' ''; }
gone() {
  local got
  got=$(k get "$1" --ignore-not-found -o name) || fail "cannot read $1"
  [[ -z $got ]] || fail "$1 exists"
}
note() { # OBJECT METADATA-FIELD KEY: remember a value for check.sh
  local value
  value=$(k get "$1" -o jsonpath="{.metadata.$2}")
  k get configmap/probe >/dev/null 2>&1 || k create configmap probe
  k patch configmap/probe --type merge -p "{\"data\":{\"$3\":\"$value\"}}"
}
same() { # OBJECT METADATA-FIELD KEY: unchanged since it was noted
  local old
  old=$(k get configmap/probe -o jsonpath="{.data.$3}") && [[ -n $old ]] || fail "no note $3"
  want "$1" "{.metadata.$2}" "$old"
}
want() { # OBJECT JSONPATH VALUE
  local got
  got=$(k get "$1" -o jsonpath="$2") || fail "cannot read $1"
  [[ $got == "$3" ]] || fail "$1 $2 is '$got', want '$3'"
}
