groups:
- name: bellows
  rules:
  - alert: BellowsHasNoLeader
    expr: max by (job, namespace) (bellows_leader) < 1 or absent(bellows_leader)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No Bellows controller is leading, so no workload is being scaled.
      description: Check the controller's pods and their logs. The watchdog gives adopted HPAs back and wakes sleeping workloads meanwhile.
  - alert: BellowsShardHasNoLeader
    expr: max by (job, namespace, shard) (bellows_shard_leader) < 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No Bellows controller is leading shard {{ $labels.shard }}, so the workloads of its namespaces are not being scaled.
      description: Look for a controller pod that is not ready, or that runs out of memory while it loads the shard. The watchdog gives the shard's adopted HPAs back and wakes its sleeping workloads meanwhile.
  - alert: BellowsEvaluationsAreLate
    expr: histogram_quantile(0.99, sum by (job, le) (rate(bellows_evaluation_lag_seconds_bucket[5m]))) > 5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: One evaluation in a hundred ends {{ $value | humanizeDuration }} or more after it fell due.
      description: Look for a slow source in bellows_source_request_duration_seconds, or for throttling of the controller's CPU.
  - alert: BellowsHeldAtMaximum
    expr: max by (kind, namespace, name) (bellows_held{reason="TooManyReplicas"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} needs more pods than maxReplicas allows."
      description: Run `bellows explain {{ $labels.name }} -n {{ $labels.namespace }}`, and raise the maximum if the load is real.
  - alert: BellowsMetricIsFailing
    # An HPA has only the second series. An Autoscaler's first one lasts through a fallback, which ends the second.
    expr: |
      max by (kind, namespace, name, metric, source) (bellows_metric_failed) == 1
      or on (kind, namespace, name)
      max by (kind, namespace, name) (bellows_held{reason=~"FailedGet.*Metric"}) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} cannot read a metric{{ with $labels.source }} from {{ . }}{{ end }}, so it does not scale down."
      description: Run `bellows explain {{ $labels.name }} -n {{ $labels.namespace }}` for the cause.
  - alert: BellowsObjectiveIsMissed
    # Adaptive uses nearly all of its budget on purpose, and makes up for a small excess by itself.
    expr: |
      max by (kind, namespace, name, metric, objective)
        (bellows_objective_missed_ratio / bellows_objective_budget_ratio) > 1.5
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage }} of its {{ $labels.objective }} budget."
      description: Run `bellows explain {{ $labels.name }} -n {{ $labels.namespace }}`. Look for a low maxReplicas, pods that start slowly, or spikes that need a higher minReplicas.
  - alert: BellowsObjectiveCannotBeMeasured
    expr: max by (kind, namespace, name, reason) (bellows_warning{reason=~"LatencyUnknown|CompletionsUnknown"}) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} cannot read its latency or its queue's completions, so it does not scale down."
      description: Run `bellows explain {{ $labels.name }} -n {{ $labels.namespace }}` for the cause.
  - alert: BellowsMorePodsWouldNotHelp
    expr: max by (kind, namespace, name) (bellows_warning{reason="MorePodsWouldNotHelp"}) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} is slow for a reason that more pods do not cure."
      description: Run `bellows explain {{ $labels.name }} -n {{ $labels.namespace }}`, and look at what the pods depend on, such as a database or the queue's partitions.
