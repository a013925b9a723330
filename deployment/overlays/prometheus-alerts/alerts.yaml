# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nfd-alerts
  labels:
    app: nfd
spec:
  groups:
  - name: node-feature-discovery
    rules:
    - alert: NodeFeatureMasterDown
      expr: absent(nfd_master_build_info)
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No nfd-master is running, so the Nodes' labels no longer follow their hardware.
        description: Run `nfd doctor`, and read the log of the master's pod.
    - alert: NodeFeatureWorkerDown
      expr: up{container=~"(nfd-)?worker"} == 0 and on (job) last_over_time({__name__=~"nfd_(master|worker|gc)_build_info"}[1h])
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.pod }} does not answer, so its Node''s labels no longer follow the hardware.'
        description: Run `nfd doctor`, and read that pod's log.
    - alert: NodeFeatureMarksHeld
      expr: max by (namespace, reason) (nfd_master_marks_held{reason!~"in_use|budget|conflict|max_tainted"}) > 0
      for: 2m
      labels:
        severity: warning
      annotations:
        summary: nfd-master keeps labels whose source is missing or broken ({{ $labels.reason }}).
        description: '`nfd holds` and the Warning events of nfd-master name the nodes and rules. What a missing worker published is removed when safety.gracePeriod ends.'
    - alert: NodeFeatureMarksInUse
      expr: max by (namespace) (nfd_master_marks_held{reason="in_use"}) > 0
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: nfd-master holds a change that would stop workloads. The held keys no longer follow the hardware.
        description: Run `nfd holds`. Then undo the cause, or let the change through with `nfd holds approve KEY`.
    - alert: NodeFeatureMastersConflict
      expr: max by (namespace) (nfd_master_marks_held{reason="conflict"}) > 0
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: Another master keeps undoing the writes of nfd-master, which has stopped repairing them.
        description: Remove one of the installations, or give it an -instance of its own.
    - alert: NodeBaselineTaintsHeld
      expr: max by (namespace) (nfd_master_marks_held{reason="max_tainted"}) > 0
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: More nodes miss a NodeBaseline than it may taint, so some of them still take pods.
        description: Run `nfd baseline check`. Then repair or cordon those nodes, or correct the baseline.
    - alert: NodeFeatureRemovalBudgetExceeded
      expr: max by (namespace) (nfd_master_marks_held{reason="budget"}) > 0
      for: 1m
      labels:
        severity: warning
      annotations:
        summary: nfd-master holds a change that would affect more nodes than safety.removalBudget allows.
        description: Run `nfd holds`. Then undo the cause, or let the change through with `nfd holds approve KEY`.
    - alert: NodeFeatureRulesFailing
      expr: max by (namespace) (nfd_master_rules_failing) > 0 or sum by (namespace) (increase(nfd_master_nodefeaturerule_processing_errors_total[5m])) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: A NodeFeatureRule is broken, or fails on some nodes.
        description: The log of nfd-master names the rule. `nfd lint FILE` and `nfd explain NODE` show the cause.
    - alert: NodeBaselineNotMet
      expr: max by (namespace, baseline) (nfd_master_baseline_deviating_nodes) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: The hardware of some nodes does not meet the NodeBaseline {{ $labels.baseline }}.
        description: '`nfd baseline check` names the nodes and devices, and `nfd history NODE` shows what changed.'
    - alert: NodeTopologyScansFailing
      expr: sum by (namespace, pod) (increase(nfd_topology_updater_scan_errors_total[5m])) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: '{{ $labels.pod }} cannot update its node''s NodeResourceTopology.'
        description: The scheduler places pods by stale figures. The pod's log names the cause.
