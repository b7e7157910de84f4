# Runs at 06:30 in Berlin, Monday to Friday. See: kubedag plan dags/weekdays.yaml
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: weekdays
spec:
  description: Report on the time since the last working morning.
  schedule: "30 6 * * MON-FRI"
  timezone: Europe/Berlin
  paused: true # start it with: kubedag unpause weekdays
  tasks:
    - id: report
      # A run starts when its interval ends, so Monday's covers the weekend.
      bash: echo "from {{ data_interval_start.format('ddd HH:mm') }} to {{ data_interval_end.format('ddd HH:mm') }}"
