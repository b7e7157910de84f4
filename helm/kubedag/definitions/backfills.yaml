# Generated from the models by `python -m kubedag.resources.crd crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backfills.kubedag.dev
spec:
  group: kubedag.dev
  scope: Namespaced
  names:
    kind: Backfill
    listKind: BackfillList
    plural: backfills
    singular: backfill
    shortNames:
    - bf
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Dag
      type: string
      jsonPath: .spec.dag
    - name: State
      type: string
      jsonPath: .status.state
    - name: From
      type: string
      jsonPath: .spec.startDate
    - name: To
      type: string
      jsonPath: .spec.endDate
    - name: Active
      type: integer
      jsonPath: .status.active
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Kept
      type: integer
      jsonPath: .status.kept
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A Dag's runs for a range of dates.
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
              dag:
                description: The name of the Dag to run, in this namespace.
                maxLength: 250
                minLength: 1
                type: string
              startDate:
                description: The first logical date, in the Dag's time zone unless it has an offset.
                maxLength: 64
                type: string
              endDate:
                description: The last logical date. A date with no time includes that whole day.
                maxLength: 64
                type: string
              maxActiveRuns:
                description: How many of its runs may be in progress at once, apart from the Dag's own limit. 10 by default.
                maximum: 1000
                minimum: 1
                type: integer
              redo:
                description: Which of the runs that already exist in the range to run again. By default none.
                enum:
                - none
                - failed
                - all
                type: string
              reverse:
                description: Runs the latest date first.
                type: boolean
              conf:
                description: Values that override the Dag's params.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                  nullable: true
            required:
            - dag
            - startDate
            - endDate
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a Backfill's spec cannot be edited. Create another Backfill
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
              state:
                type: string
                description: queued, running, success or failed.
              cursor:
                format: date-time
                type: string
                description: The last logical date that has been dealt with.
              active:
                type: integer
                description: Runs in progress.
              succeeded:
                type: integer
                description: Runs that have succeeded.
              failed:
                type: integer
                description: Runs that have failed.
              kept:
                type: integer
                description: Dates that already had a run, which was left as it was.
              storeId:
                type: string
                description: The database that holds it, to notice one that was lost.
            type: object
