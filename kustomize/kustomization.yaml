# Lets `images`, `namePrefix`, `nameSuffix` and generators reach into kubedag's resources. See docs/gitops.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [fields.yaml]
