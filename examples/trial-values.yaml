# Chart values that run only pynfd's worker, on the nodes labelled example.com/pynfd=true. See docs/switching.md.
fullnameOverride: pynfd-trial
# The uninstall hook would remove NFD's labels from every Node.
postDeleteCleanup: false
master: {enable: false}
gc: {enable: false}
worker:
  nodeSelector: {example.com/pynfd: "true"}
