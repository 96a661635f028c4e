#!/usr/bin/env bash
set -euo pipefail
k() { kubectl -n order-webhook-down "$@"; }
note() { # OBJECT METADATA-FIELD KEY: remember a value for check.sh
  local value
  value=$(k get "$1" -o jsonpath="{.metadata.$2}")
  k get configmap/probe >/dev/null 2>&1 || k create configmap probe
  k patch configmap/probe --type merge -p "{\"data\":{\"$3\":\"$value\"}}"
}

note configmap/settings uid settings
# Go on once the API server calls the webhook.
while k annotate --dry-run=server configmap/settings probe=1; do :; done
