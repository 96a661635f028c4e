#!/usr/bin/env bash
. "$(dirname "$0")/../lib.sh"

note configmap/settings uid settings
# Go on once the API server calls the webhook.
while k annotate --dry-run=server configmap/settings probe=1; do :; done
