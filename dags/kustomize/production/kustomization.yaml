# kubectl apply -k dags/kustomize/production
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  # Kustomize replaces a custom resource's lists whole, so patch a task by its path.
  - target: {kind: Dag, name: stock}
    patch: |
      - {op: add, path: /spec/schedule, value: "@daily"}
      - {op: replace, path: /spec/params/minimum, value: 20}
      - {op: add, path: /spec/tasks/0/retries, value: 2}
