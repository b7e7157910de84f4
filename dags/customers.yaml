# Each customer goes through the group's tasks by itself, so one that is slow or fails holds back no other.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: customers
spec:
  description: Bill each customer, then add up the bills.
  params:
    hours: {acme: [3, 5], bolt: [2], cora: [4, 4, 1]}
  tasks:
    - id: each
      forEach: "{{ params.hours | sort }}"
      tasks:
        - id: fetch
          python:
            source: |
              def main(item, params):
                  return params["hours"][item]
        - id: bill
          upstream: [fetch] # inside the group, a short id means this customer's task
          python:
            source: |
              def main(ti, item):
                  return {"customer": item, "amount": 100 * sum(ti.xcom_pull(task_ids="fetch"))}
    - id: report
      upstream: [each] # the whole group
      bash: |
        {% set bills = ti.xcom_pull(task_ids="each.bill") %}
        echo "billed {{ bills | length }} customers for {{ bills | sum(attribute='amount') }}"
