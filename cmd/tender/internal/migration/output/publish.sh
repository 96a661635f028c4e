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

# Two clusters' folders may have the same registry and tag. The second would give its apps to the first one's sites.
target=$registry/channel:$tag
is_ours() {
  grep -qxF -- "$target" "$here/published.txt" 2>/dev/null
}
if ! is_ours; then
  echo 'bundles: []' >"$channel"
  if ! answer=$(tender channel push "$channel" "$target" --key "$key" --dry-run --if-sequence 0 "$@" 2>&1); then
    printf '%s\n' "$answer" >&2
    fail "nothing was published. $target must be new, or be a line in $here/published.txt.
If that channel exists and is another cluster's, convert again with another --site. If it is this one's, add the line" 1
  fi
fi

# With a fixed time, source and commit, a revision's digest depends only on the bundle's files.
# So a bundle that has not changed keeps its revision, and the sites leave that bundle alone.
push() {
  dir=$1
  shift
  if [ -f "$dir/tender-chart.yaml" ]; then
    tender vendor "$dir" >&2 || return
  fi
  SOURCE_DATE_EPOCH=0 tender push "$dir" "$registry/$name:$tag" --key "$key" \
    --substitute "$(syntax_of "$name")" --source "bundles/$name" --revision none "$@"
}

# The channel gets the digests that were pushed. With no time, nothing would show that a tag was moved back since.
url="url: *[\"']?"
prefix=$(printf '%s\n' "$written" | sed 's/[].[]/\\&/g')
end='([^@A-Za-z0-9._-]|$)'
pins=''
failed=''
for folder in "$here"/bundles/*/; do
  [ -d "$folder" ] || continue
  name=$(basename -- "$folder")
  if pushed=$(push "${folder%/}" "$@") && digest=$(printf '%s\n' "$pushed" | grep -oE 'sha256:[0-9a-f]{64}'); then
    printf '%s\n' "$pushed"
    pins="$pins
s%($url$prefix/$name:$tag)$end%\\1@$digest\\2%g"
  else
    failed="$failed $name"
  fi
done
[ -z "$failed" ] || fail "the channel was not published, because these bundles failed:$failed" 1

pinned=$(sed -E "$pins" "$here/channel.yaml")
if printf '%s\n' "$pinned" | grep -E "^[^#]*$url$prefix/[^:]*:$tag$end" >&2; then
  fail 'the channel was not published, because these bundles have no folder; restore it, or delete the entry' 1
fi
printf '%s\n' "$pinned" | sed -E "s%($url)$prefix/%\\1$registry/%g" >"$channel"
tender channel push "$channel" "$target" --key "$key" "$@"

if ! is_ours; then
  printf '%s\n' "$target" >>"$here/published.txt"
  printf 'Keep %s in Git. Without it, this script does not replace the channel.\n' "$here/published.txt" >&2
fi
[ "$registry" = "$written" ] || printf 'In config.yaml, the url under channels must be %s\n' "$target" >&2
