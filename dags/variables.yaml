# Settings come from Variables, and credentials from Connections. On your machine, both come from the environment:
#   AIRFLOW_VAR_REGION=jp AIRFLOW_CONN_WAREHOUSE=postgres://USER:PASSWORD@HOST/DATABASE kubedag run dags/variables.yaml
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: variables
spec:
  description: Read and set Variables, and use a Connection.
  tasks:
    - id: settings
      python:
        source: |
          def main(var, ds):
              var.set("last_export", ds)
              limits = var.get("limits", {"rows": 100}, deserialize_json=True)
              return {"region": var.get("region", "eu"), "rows": limits["rows"]}
    - id: template
      upstream: [settings]
      bash: echo "last export on {{ var.value.last_export }}"
    - id: connect
      connections: [warehouse] # a task gets only those that it names
      python:
        source: |
          from kubedag.task import Skip

          def main(conn):
              warehouse = conn.get("warehouse", None)
              if warehouse is None:
                  raise Skip("define the Connection warehouse to try this")
              import psycopg

              with psycopg.connect(warehouse.get_uri()) as database:
                  return database.execute("SELECT current_database()").fetchone()[0]
