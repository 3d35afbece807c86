# Pods, their logs, and trees as far as the pods themselves name their owners.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdtui-minimal
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
