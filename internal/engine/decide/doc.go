// Package decide turns a policy and an observation into a replica count, and records the steps that led there.
//
// It reads no clock, does no I/O and knows no Kubernetes type, so equal arguments give equal results wherever it runs.
// Every amount is an int64 of thousandths of its unit: millicores, millibytes, milli-requests.
//
// The JSON keys of its types are part of the format of `explain --save` and of the log. They never change, so some
// differ from the names of their fields.
//
// # Stages
//
// A hold, a pause, the repair of an outside write, waiting connections and a count outside the bounds all override the
// metrics (override.go). Otherwise a decision goes through six stages, whose files are named after them. The
// first three run once for each metric, and give its [Proposal]:
//
//  1. Measure sorts the pods by what is known of them, and works out the metric's level or why it has none.
//  2. Size turns the measurement into a replica count. Each metric has its own sizer: the ratio of the reading to the
//     target, or under Adaptive a forecast of the load, a queue's longest wait or a latency objective.
//  3. Guard corrects that count where the measurement is known to mislead. Each correction is an adjustment in the
//     proposal.
//
// The other three run once, and give the steps of the [Decision]:
//
//  4. Combine takes the largest proposal.
//  5. Stabilize applies the stabilization windows. Scale to zero and the fallback act on its result.
//  6. Limit applies the cooldowns, the scaling policies and the bounds.
//
// Last, the decision backs off if another writer keeps reverting the count (writers.go). Once the count is
// settled, the rules that bind it become the decision's constraints (constraints.go).
//
// Every [Strategy] runs these same stages. The strategies differ only in the named properties in strategy.go.
package decide
