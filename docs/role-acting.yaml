# The keys that act, and --rollback. Bind it beside role-full.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdtui-acting
rules:
  - apiGroups: [apps] # Roll back, restart, pause and scale.
    resources: [deployments, statefulsets, daemonsets, deployments/scale, statefulsets/scale, replicasets/scale]
    verbs: [patch]
  - apiGroups: [argoproj.io] # The same for an Argo Rollout, and its abort.
    resources: [rollouts, rollouts/status, rollouts/scale]
    verbs: [patch]
  - apiGroups: [""] # See that an earlier revision's account still exists.
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [batch] # Pause a CronJob.
    resources: [cronjobs]
    verbs: [patch]
  - apiGroups: [batch] # Run one now.
    resources: [jobs]
    verbs: [create]
  - apiGroups: [""] # Delete a pod, also to finish a StatefulSet's rollback.
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""] # Shells. Kubernetes 1.34 checks get; later versions check create as well.
    resources: [pods/exec, pods/attach]
    verbs: [get, create]
  - apiGroups: [""] # A debug container.
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
