# A sensor looks for a file until it is there. Neither it nor the timed wait holds a pod in between.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: file-sensor
spec:
  description: Wait for a delivery, then count its lines.
  workspace: {}
  tasks:
    # These two stand in for a supplier who is a little late.
    - id: delay
      wait: {for: 2s}
    - id: deliver
      upstream: [delay]
      bash: |
        cd "$KUBEDAG_WORKSPACE"
        seq 3 > orders.part && mv orders.part orders.csv

    - id: arrived
      sensor: {interval: 1s, timeout: 10m}
      bash: test -f "$KUBEDAG_WORKSPACE/orders.csv"
    - id: count
      upstream: [arrived]
      bash: grep -c . "$KUBEDAG_WORKSPACE/orders.csv"
