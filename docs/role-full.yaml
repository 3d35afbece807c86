# Every feature that changes nothing. Add get, list and watch for any other kind that you watch, or that owns pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdtui-full
rules:
  - apiGroups: [""]
    resources: [pods, events, services, configmaps, persistentvolumeclaims] # Of a ConfigMap, only metadata is asked for.
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create] # create is enough, unless a proxy lets only WebSockets through.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # The rest matter only where the cluster has them.
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes, grpcroutes]
    verbs: [get, list, watch]
  - apiGroups: [cert-manager.io, external-secrets.io, bitnami.com]
    resources: [certificates, externalsecrets, sealedsecrets]
    verbs: [get, list, watch]
