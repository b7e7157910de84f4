# Two tasks, one after the other. Try: kubedag run dags/hello.yaml --conf '{"name": "Ada"}'
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: hello
spec:
  description: Say hello, then goodbye.
  params: {name: world}
  tasks:
    - id: hello
      bash: echo "Hello, {{ params.name }}!"
    - id: goodbye
      upstream: [hello]
      python:
        source: |
          def main(params):
              return f"Goodbye, {params['name']}!"
