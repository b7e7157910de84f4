# Three scripts side by side. The empty tasks around them get no pod.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: fan-out
spec:
  description: Export three tables at once.
  tasks:
    - id: start
      empty: {}
    - id: customers
      upstream: [start]
      bash: echo "exported the customers of {{ ds }}"
    - id: orders
      upstream: [start]
      bash: echo "exported the orders of {{ ds }}"
    - id: products
      upstream: [start]
      bash: echo "exported the products of {{ ds }}"
    - id: end
      upstream: [customers, orders, products]
      empty: {}
