#!/usr/bin/env bash
. "$(dirname "$0")/../lib.sh"

note deployment/app resourceVersion app
note networkpolicy/deny-all resourceVersion policy
note rolebinding/nobody resourceVersion binding
note configmap/empty resourceVersion empty
note secret/login resourceVersion login
note job/task resourceVersion task
