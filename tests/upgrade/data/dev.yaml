apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: kept
spec:
  schedule: '@yearly'
  tasks:
  - bash: test "$AIRFLOW_CONN_DB" = postgres://u:example@db && test "$AIRFLOW_VAR_TOKEN"
      && echo {{ var.value.region }}
    connections:
    - db
    id: a
    pool: few
    secretVariables:
    - token
---
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: held
spec:
  tasks:
  - bash: echo before
    id: a
  - id: hold
    upstream:
    - a
    wait:
      dag: gate
  - bash: echo {{ ti.xcom_pull('a') }} and after
    id: b
    upstream:
    - hold
---
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: gate
spec:
  tasks:
  - empty: {}
    id: a
