#!/usr/bin/env bash
set -euo pipefail
k() { kubectl -n ssa-quiet-resync "$@"; }
note() { # OBJECT METADATA-FIELD KEY: remember a value for check.sh
  local value
  value=$(k get "$1" -o jsonpath="{.metadata.$2}")
  k get configmap/probe >/dev/null 2>&1 || k create configmap probe
  k patch configmap/probe --type merge -p "{\"data\":{\"$3\":\"$value\"}}"
}

note deployment/app resourceVersion app
note networkpolicy/deny-all resourceVersion policy
note rolebinding/nobody resourceVersion binding
note configmap/empty resourceVersion empty
note secret/login resourceVersion login
note job/task resourceVersion task
