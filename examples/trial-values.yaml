# Chart values that run only pynfd's worker, on the nodes labelled example.com/pynfd=true. See docs/start/switching.md.
fullnameOverride: pynfd-trial
master: {enable: false}
gc: {enable: false}
worker:
  # NFD's master would take the features of a worker that is gone for current ones, so the Node is no owner.
  ownerRefs: [pod, ds]
  nodeSelector: {example.com/pynfd: "true"}
