# A branch picks one of two paths, and a join follows either. For the other path: --conf '{"tolerance": 0}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: data-quality
spec:
  description: Publish a batch, or set it aside if too many of its rows are bad.
  params: {tolerance: 0.25}
  tasks:
    - id: extract
      python:
        source: |
          def main():
              return [{"id": id, "amount": amount} for id, amount in enumerate([120, 80, None, 250, 40])]
    - id: check
      upstream: [extract]
      branch: true
      python:
        source: |
          def main(ti, params):
              rows = ti.xcom_pull(task_ids="extract")
              bad = [row["id"] for row in rows if row["amount"] is None]
              ti.xcom_push(key="bad", value=bad)
              return "publish" if len(bad) <= params["tolerance"] * len(rows) else "quarantine"
    - id: publish
      upstream: [check]
      bash: echo "published {{ ti.xcom_pull(task_ids='extract') | rejectattr('amount', 'none') | list | length }} rows"
    - id: quarantine
      upstream: [check]
      bash: echo "set aside, because of rows {{ ti.xcom_pull(task_ids='check', key='bad') | join(', ') }}"
    - id: join
      upstream: [publish, quarantine]
      triggerRule: none_failed_min_one_success # one of the two is always skipped
      empty: {}
