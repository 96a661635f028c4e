# The till's account may write Leases in its own namespace, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: till
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: till
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: till
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: till}
subjects:
  - {kind: ServiceAccount, name: till}
