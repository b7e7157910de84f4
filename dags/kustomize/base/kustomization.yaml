apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stock.yaml]
# The ConfigMap's name gets a hash of its files, so that an edit to the code is a new version of the Dag.
configMapGenerator:
  - name: stock-code
    files: [stock.py]
components: [../../../kustomize]
