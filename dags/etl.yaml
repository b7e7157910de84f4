# Extract, transform and load. What a task returns or prints last is its XCom, for the tasks after it.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: etl
spec:
  description: Sum up some orders.
  tasks:
    - id: extract
      python:
        source: |
          def main():
              return [{"id": 1, "amount": 120}, {"id": 2, "amount": 80}, {"id": 3, "amount": 250}]
    - id: transform
      upstream: [extract]
      python:
        source: |
          def main(ti):
              orders = ti.xcom_pull(task_ids="extract")
              return {"orders": len(orders), "total": sum(order["amount"] for order in orders)}
    - id: load
      upstream: [transform]
      bash: |
        {% set summary = ti.xcom_pull(task_ids="transform") %}
        echo "loaded {{ summary.orders }} orders worth {{ summary.total }}"
