# A till that says "not now" during a sale. Here, a sale lasts for as long as the file /tmp/sale exists.
# A real till makes the same three requests from its own code: take the Lease, renew it, and delete it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: till
data:
  till.sh: |
    account=${ACCOUNT:-/var/run/secrets/kubernetes.io/serviceaccount}
    sale=${SALE:-/tmp/sale}
    api=https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT
    # Each pod has a Lease of its own, so that one till cannot end another till's hold.
    lease=$api/apis/coordination.k8s.io/v1/namespaces/$(cat "$account/namespace")/leases/$POD

    # A till must go on selling if the API server is down, so a failure is only logged.
    request() {
      curl --silent --show-error --fail --max-time 3 --output /dev/null --cacert "$account/ca.crt" \
        --header "Authorization: Bearer $(cat "$account/token")" "$@"
    }

    # Server-side apply creates the Lease, or renews it. If the till crashes, the Lease expires after 30 seconds.
    hold() {
      request --request PATCH "$lease?fieldManager=till" --header 'Content-Type: application/apply-patch+yaml' --data "{
        apiVersion: coordination.k8s.io/v1, kind: Lease,
        metadata: {name: '$POD', labels: {tender/hold: '$BUNDLE'}},
        spec: {holderIdentity: '$POD', leaseDurationSeconds: 30, renewTime: '$(date -u +%Y-%m-%dT%H:%M:%S.000000Z)'}
      }"
    }

    trap exit TERM
    while true; do
      until [ -e "$sale" ]; do sleep 1; done
      echo "a sale begins"
      seconds=0
      while [ -e "$sale" ]; do
        [ $((seconds % 10)) = 0 ] && hold
        sleep 1
        seconds=$((seconds + 1))
      done
      request --request DELETE "$lease"
      echo "the sale has ended"
    done
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
spec:
  selector:
    matchLabels: {app: till}
  template:
    metadata:
      labels: {app: till}
    spec:
      serviceAccountName: till
      containers:
        - name: till
          image: docker.io/curlimages/curl:8.11.1
          command: [sh, /app/till.sh]
          env:
            # The bundle's name in the site's config or in the channel.
            - {name: BUNDLE, value: pos}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: app, mountPath: /app}
      volumes:
        - {name: app, configMap: {name: till}}
