#!/usr/bin/env bash
. "$(dirname "$0")/../lib.sh"

kubectl wait --for condition=Available=False --timeout 30s apiservice/v1.prune-broken-discovery.example.com
# Go on once discovery lists the dead group.
until [[ $(kubectl get --raw /apis) == *prune-broken-discovery* ]]; do :; done
