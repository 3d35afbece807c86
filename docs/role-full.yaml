# Every feature but applying. Add get, list and watch for any other kind that you watch, or that owns pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdtui-full
rules:
  - apiGroups: [""]
    resources: [pods, events, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create] # Kubernetes 1.34 checks get; later versions check create as well.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
