# A monitor task looks back at the run, and a hook sends an email if it has failed. To see both:
#   AIRFLOW_CONN_MAIL=smtp://HOST:PORT kubedag run dags/monitor.yaml --conf '{"rows": 0}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: monitor
spec:
  description: Load a batch, and tell somebody if that fails.
  params: {rows: 42}
  onFailure:
    notify: {connection: mail, to: [data-team@example.com]}
  tasks:
    - id: load
      retries: 1
      retryDelay: 1s
      bash: |
        if [ {{ params.rows }} -eq 0 ]; then echo "the batch is empty"; exit 1; fi
        echo "loaded {{ params.rows }} rows"
    - id: publish
      upstream: [load]
      bash: echo published
    - id: monitor
      upstream: [publish]
      triggerRule: all_done
      python:
        source: |
          def main(dag_run):
              return {id: dag_run.get_task_instance(id).state for id in ("load", "publish")}
