# Its code is the file beside it: on a cluster through a ConfigMap, and under `kubedag run` straight from this folder.
apiVersion: kubedag.dev/v1alpha1
kind: Dag
metadata:
  name: stock
spec:
  description: List the products that are running out.
  params: {minimum: 5}
  code: {configMap: stock-code}
  tasks:
    - id: running_out
      python: {callable: "stock:running_out"}
