# kdtui works with no config. `kdtui config path` says where this file goes, and `kdtui config check` checks it.
# A kdtui.yaml in your repository takes the same `specs` and `readonly`, and is meant to be shared through git.
version: 1

theme: dark # or light, high-contrast, colour-blind, terminal, or one of your own in themes/ beside this file
readonly: false # true turns off every change, and shells; a list such as ["prod-*"] does so for those contexts
notify: true # notifications, with a bell for bad news. all: a bell for a finished rollout too. false: neither

# By action id; `?` in the dashboard lists the ids.
keys:
  spec.new: ctrl+n
  logs.filter: ["&", "|"]

specs:
  # The least that a spec needs: a name, and something to watch.
  - name: worker
    watches: [deploy/worker]

  - name: web
    context: staging # default: the current one
    namespace: shop # default: the context's; "*" is all of them
    watches:
      - deploy/web # by name, so a re-created object is followed
      - {kind: job, name: migrate, namespace: jobs}
      - {uid: 0b0e7f0a-6f0c-4b52-9d3e-2f6f1c1f8a11, namespace: jobs} # this very object
    selectors: # a pod needs to match only one of them
      - tier=front,canary notin (true)
      - matchLabels: {app: cache}
        matchExpressions: [{key: zone, operator: In, values: [a, b]}]
    match: ["^debug-"] # pods by name
    # manifests: [k8s/web] # files or folders, relative to this file; `a` applies them
    # release: shop # the objects of this Helm release
    strategy: default # selectors-only finds pods by selectors alone
    logs:
      since: 1h
      onlyContainers: [] # when it is not empty, ignoreContainers is unused
      ignoreContainers: [istio-proxy]
    forwards: ["8080:http", ":9090"] # LOCAL:REMOTE; no LOCAL takes any free port
    disabled: false
