# Generated from the models by `python -m kubedag.resources.crd crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.kubedag.dev
spec:
  group: kubedag.dev
  scope: Namespaced
  names:
    kind: Pool
    listKind: PoolList
    plural: pools
    singular: pool
    shortNames:
    - dgp
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Slots
      type: integer
      jsonPath: .spec.slots
    - name: Used
      type: integer
      jsonPath: .status.used
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
    - name: Description
      type: string
      jsonPath: .spec.description
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A limit on how many tasks of a namespace run at once.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for.
            properties:
              slots:
                description: How many tasks of this namespace that name the pool may run at once.
                maximum: 1000000
                minimum: 0
                type: integer
              description:
                type: string
                description: What the pool protects.
            required:
            - slots
            type: object
          status:
            description: What the controller reports.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the resource that this status describes.
              conditions:
                description: The resource's conditions, as kstatus reads them.
                items:
                  properties:
                    type:
                      description: What the condition is about, such as Ready or Finished.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    message:
                      description: Why, as a sentence.
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation of the resource that the condition describes.
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              used:
                type: integer
                description: Slots that tasks hold.
              waiting:
                type: integer
                description: Tasks that wait for a slot.
            type: object
