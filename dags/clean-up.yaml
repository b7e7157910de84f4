# A teardown removes what its setup made, even after a failure or a cancel. To see that: --conf '{"rows": 0}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: clean-up
spec:
  description: Load through a staging table, and always drop it.
  params: {rows: 42}
  tasks:
    - id: create
      role: setup
      bash: echo "staging_{{ ds_nodash }}"
    - id: profile
      upstream: [create]
      allowFailure: true # statistics are nice to have: without them, `load` runs and the run succeeds
      bash: test {{ params.rows }} -ge 10 && echo "profiled"
    - id: load
      upstream: [profile]
      bash: |
        test {{ params.rows }} -gt 0
        echo "loaded {{ params.rows }} rows through {{ ti.xcom_pull(task_ids='create') }}"
    - id: drop
      role: teardown
      upstream: [create, load]
      bash: echo "dropped {{ ti.xcom_pull(task_ids='create') }}"
