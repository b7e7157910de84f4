# One task for each item of a list that is known only at run time. Their results arrive as a list, in order.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: for-each
spec:
  description: Count the words of some texts, side by side.
  maxActiveTasks: 8
  tasks:
    - id: texts
      python:
        source: |
          def main():
              return ["to be or not to be", "that is the question", "exit"]
    - id: count
      upstream: [texts]
      forEach: {task: texts}
      python:
        source: |
          def main(item):
              return len(item.split())
    - id: total
      upstream: [count]
      bash: echo "{{ ti.xcom_pull(task_ids='count') | sum }} words"
