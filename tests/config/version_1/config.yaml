# A version 1 config with every field. Users have files like it, so it is never edited to suit the code.
version: 1
theme: harbour
readonly: yes

keys:
  spec.new: Ctrl+N
  spec.delete: shift+x
  logs.filter: ["&", "|"]
  app.help: f1, ?
  app.quit: [Q, alt+esc]

specs:
  - name: least
    watches: deploy/worker

  - name: shop front
    context: staging
    namespace: shop
    watches:
      - deployments.v1.apps/web
      - {kind: job, name: migrate, namespace: jobs}
      - {uid: 6d1f0c52-8e0b-4c57-a3a4-0d9b7c1e2f30, namespace: jobs}
      - {uid: 1c9e77aa-42d0-4b6e-9f11-5a0e3d8b6c24, kind: sts, name: db}
      - {namespace: batch}
    selectors:
      - tier=front,track!=canary,zone in (a,b),team notin (qa),owner,!legacy,shard>1,shard<9
      - matchLabels: {app: cache, release: 1.10}
        matchExpressions:
          - {key: example.com/zone, operator: NotIn, values: [c, d]}
          - {key: warm, operator: Exists}
    match: ["^debug-", '-\d+$']
    manifests: [k8s/web, ~/extra.yaml]
    strategy: default
    logs: &quiet
      since: 1h30m
      onlyContainers: [web, worker]
      ignoreContainers: [istio-proxy]
    forwards: ["8080:80", "8081:http", ":9090", 5432, "8082:", 22:22, "0.0.0.0:8083:80", "[::1]:8084:80"]
    disabled: false

  - name: no
    namespace: "*"
    selectors: app=batch
    strategy: selectors-only
    logs:
      <<: *quiet
      since: 2026-03-14T14:00:00+02:00
    disabled: true
