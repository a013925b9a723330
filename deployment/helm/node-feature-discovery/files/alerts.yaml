groups:
  - name: node-feature-discovery
    rules:
      - alert: NodeFeatureMarksHeld
        # A rollout holds marks for seconds. Two minutes leaves three of the default grace period to act in.
        expr: max by (namespace, reason) (nfd_master_marks_held{reason!="budget"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: nfd-master keeps labels whose source is missing or broken ({{ $labels.reason }}).
          description: >-
            `nfd holds` and the Warning events of nfd-master name the nodes and rules. What a missing worker published
            is removed when safety.gracePeriod ends.
      - alert: NodeFeatureRemovalBudgetExceeded
        expr: max by (namespace) (nfd_master_marks_held{reason="budget"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: nfd-master holds a change that would affect more nodes than safety.removalBudget allows.
          description: Run `nfd holds`. Then undo the cause, or let the change through with `nfd holds approve KEY`.
      - alert: NodeFeatureRulesFailing
        expr: >-
          max by (namespace) (nfd_master_rules_failing) > 0
          or sum by (namespace) (increase(nfd_master_nodefeaturerule_processing_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A NodeFeatureRule is broken, or fails on some nodes.
          description: The log of nfd-master names the rule. `nfd lint FILE` and `nfd explain NODE` show the cause.
      - alert: NodeBaselineNotMet
        # Drivers bind and links come up for a few minutes after a boot.
        expr: max by (namespace, baseline) (nfd_master_baseline_deviating_nodes) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The hardware of some nodes does not meet the NodeBaseline {{ $labels.baseline }}.
          description: "`nfd baseline check` names the nodes and devices, and `nfd history NODE` shows what changed."
      - alert: NodeTopologyScansFailing
        expr: sum by (namespace, pod) (increase(nfd_topology_updater_scan_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot update its node's NodeResourceTopology."
          description: The scheduler places pods by stale figures. The pod's log names the cause.
