# Each autoscaler makes the release store another kind of thing. They all ask for one pod for each unit of the external
# metric of their name. The test makes their Deployments.

# The time of its last scale-up is in status.state.
apiVersion: autoscaling.bellows.dev/v1alpha1
kind: Autoscaler
metadata: {name: cooling}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: cooling}
  maxReplicas: 9
  syncPeriod: 1s
  metrics:
  - {type: External, external: {metric: {name: cooling}, target: {type: AverageValue, averageValue: 1}}}
  cooldown: {scaleUp: 1h}
---
# So is its learned model.
apiVersion: autoscaling.bellows.dev/v1alpha1
kind: Autoscaler
metadata: {name: learner}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: learner}
  maxReplicas: 9
  syncPeriod: 1s
  strategy: Adaptive
  metrics:
  - {type: External, external: {metric: {name: learner}, target: {type: AverageValue, averageValue: 1}}, capacity: 2}
---
# The release's `hold` pins it.
apiVersion: autoscaling.bellows.dev/v1alpha1
kind: Autoscaler
metadata: {name: held}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: held}
  maxReplicas: 9
  syncPeriod: 1s
  metrics:
  - {type: External, external: {metric: {name: held}, target: {type: AverageValue, averageValue: 1}}}
---
# The release's `adopt` parks it, with this behavior in an annotation.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: adopted}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: adopted}
  maxReplicas: 9
  metrics:
  - {type: External, external: {metric: {name: adopted}, target: {type: AverageValue, averageValue: 1}}}
  behavior: {scaleUp: {selectPolicy: Min}, scaleDown: {stabilizationWindowSeconds: 7}}
---
# Bellows manages it in place of the stock controller.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: plain}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: plain}
  maxReplicas: 9
  metrics:
  - {type: External, external: {metric: {name: plain}, target: {type: AverageValue, averageValue: 1}}}
