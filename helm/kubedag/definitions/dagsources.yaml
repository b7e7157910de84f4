# Generated from the models by `python -m kubedag.resources.crd crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dagsources.kubedag.dev
spec:
  group: kubedag.dev
  scope: Namespaced
  names:
    kind: DagSource
    listKind: DagSourceList
    plural: dagsources
    singular: dagsource
    shortNames:
    - dgs
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Dags
      type: integer
      jsonPath: .status.dags
    - name: Revision
      type: string
      jsonPath: .status.revision
    - name: Synced
      type: date
      jsonPath: .status.lastSyncAt
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A folder of DAG files, kept applied as Dags.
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
              git:
                properties:
                  url:
                    description: The repository's address, with no password or token.
                    minLength: 1
                    pattern: ^[^-]
                    type: string
                  ref:
                    description: A branch, tag or commit. By default the repository's default branch.
                    minLength: 1
                    pattern: ^[^-]
                    type: string
                  path:
                    description: The folder to take. By default the whole repository.
                    type: string
                  secret:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A Secret with `username` and `password`, or with `ssh-privatekey` and `known_hosts`.
                required:
                - url
                type: object
                description: The repository, ref and folder that hold the DAG files.
              volume:
                properties:
                  claim:
                    description: The PersistentVolumeClaim that holds the folder.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  path:
                    description: The folder on it. By default the whole volume.
                    type: string
                required:
                - claim
                type: object
                description: The volume that holds them.
              interval:
                description: How often to look for changes, 60s by default.
                maximum: 3153600000
                minimum: 0
                pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                x-kubernetes-int-or-string: true
              dialect:
                enum:
                - 1
                - 2
                - 3
                type: integer
                description: The major version of Airflow to assume for files that do not show theirs.
              workspace:
                description: Folders that the tasks of one run share, for the Dags of Airflow files.
                items:
                  pattern: ^/.+
                  type: string
                maxItems: 16
                type: array
              image:
                type: string
                description: The image that compiles the files and runs the tasks of Airflow files. By default the chart's
                  Airflow image.
              pod:
                enum:
                - own
                - shared
                type: string
                description: With `shared`, the tasks of Airflow files take turns in a few long-lived pods.
              requirements:
                description: Installs the packages of the folder's requirements.txt, for compiling and for the tasks of Airflow
                  files.
                type: boolean
              packageIndex:
                maxLength: 250
                minLength: 1
                type: string
                description: The Connection with the address and the password of the index that has those packages.
              env:
                description: Environment variables for compiling, and for the tasks of Airflow files.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      minLength: 1
                      type: string
                    value:
                      type: string
                      description: Its value. A template.
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Where Kubernetes takes the value from, as in a container's env.
                  required:
                  - name
                  type: object
                type: array
              resources:
                properties:
                  requests:
                    description: 'What the task needs, such as {cpu: 500m, memory: 1Gi}.'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  limits:
                    description: What it may use at most.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                description: CPU and memory for compiling.
            type: object
            x-kubernetes-validations:
            - rule: '(has(self.git) ? 1 : 0) + (has(self.volume) ? 1 : 0) == 1'
              message: give exactly one of git and volume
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
              revision:
                type: string
                description: The commit, or the hash of the folder, that was last read.
              lastSyncAt:
                format: date-time
                type: string
                description: When the source was last read.
              dags:
                type: integer
                description: How many Dags it supplies.
              errors:
                description: The first 20 problems that keep a file from being applied.
                items:
                  properties:
                    file:
                      description: The DAG file.
                      type: string
                    message:
                      description: What is wrong with it.
                      type: string
                  type: object
                maxItems: 20
                type: array
              warnings:
                description: The first 20 things that were left out or work differently, as `kubedag validate` reports them.
                items:
                  properties:
                    file:
                      description: The DAG file.
                      type: string
                    message:
                      description: What is wrong with it.
                      type: string
                  type: object
                maxItems: 20
                type: array
            type: object
