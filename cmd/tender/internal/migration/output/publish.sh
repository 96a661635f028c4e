#!/bin/sh
# Publishes each folder in bundles, and then channel.yaml. Run it again after each change.
#
#   publish.sh KEY [FLAG...]
#
# KEY is the private signing key: a file, or env://NAME. Each FLAG, such as --plain-http, goes to
# `tender push` and `tender channel push`. TENDER_REGISTRY replaces the registry in channel.yaml.
set -eu

written=@REGISTRY@
tag=@TAG@

fail() {
  printf 'publish.sh: %s\n' "$1" >&2
  exit "$2"
}

[ $# -gt 0 ] || fail 'pass the private signing key, as in: publish.sh cosign.key' 2
key=$1
shift
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
registry=${TENDER_REGISTRY:-$written}
registry=${registry%/}
case $registry in
  oci://registry.invalid/* | *[!]A-Za-z0-9:/._[-]*) registry='' ;;
  oci://?*) ;;
  *) registry='' ;;
esac
[ -n "$registry" ] || fail 'set TENDER_REGISTRY to the place for the bundles, such as oci://registry.example.com/shop' 2

channel=$(mktemp)
trap 'rm -f "$channel"' EXIT
trap 'exit 1' HUP INT TERM

# Otherwise tender would ask for the password once for each bundle.
if [ -z "${COSIGN_PASSWORD+set}" ] && [ -t 0 ]; then
  trap 'rm -f "$channel"; stty echo' EXIT
  printf 'Password of the signing key: ' >&2
  stty -echo
  IFS='' read -r COSIGN_PASSWORD
  stty echo
  echo >&2
  export COSIGN_PASSWORD
fi

# Prints the value of substitute in a bundle's entry, so that the push checks the bundle as the sites read it.
syntax_of() {
  awk -v name="$1" '
    { gsub(/"/, "") }
    $1 == "-" && $2 == "name:" { inside = ($3 == name) }
    inside && /^    substitute: (flux|none)$/ { syntax = $2 }
    END { print (syntax == "" ? "site" : syntax) }' "$here/channel.yaml"
}

# With a fixed time, source and commit, a revision's digest depends only on the bundle's files.
# So a bundle that has not changed keeps its revision, and the sites leave that bundle alone.
publish() {
  dir=$1
  name=${dir##*/}
  shift
  if [ -f "$dir/tender-chart.yaml" ]; then
    tender vendor "$dir" || return
  fi
  SOURCE_DATE_EPOCH=0 tender push "$dir" "$registry/$name:$tag" --key "$key" \
    --substitute "$(syntax_of "$name")" --source "bundles/$name" --revision none "$@"
}

failed=''
for folder in "$here"/bundles/*/; do
  [ -d "$folder" ] || continue
  publish "${folder%/}" "$@" || failed="$failed $name"
done
[ -z "$failed" ] || fail "the channel was not published, because these bundles failed:$failed" 1

if [ "$registry" = "$written" ]; then
  tender channel push "$here/channel.yaml" "$registry/channel:$tag" --key "$key" "$@"
else
  pattern=$(printf '%s\n' "$written" | sed 's/[].[]/\\&/g')
  sed "s|\\(url: *[\"']*\\)$pattern/|\\1$registry/|" "$here/channel.yaml" >"$channel"
  tender channel push "$channel" "$registry/channel:$tag" --key "$key" "$@"
  printf 'In config.yaml, the url under channels must be %s\n' "$registry/channel:$tag" >&2
fi
