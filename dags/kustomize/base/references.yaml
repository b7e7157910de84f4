# Tells kustomize where a Dag names its ConfigMap.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {group: kubedag.dev, kind: Dag, path: spec/code/configMap}
