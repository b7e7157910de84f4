# Generated from the models by `python -m kubedag.resources.crd crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dags.kubedag.dev
spec:
  group: kubedag.dev
  scope: Namespaced
  names:
    kind: Dag
    listKind: DagList
    plural: dags
    singular: dag
    shortNames:
    - dg
    categories:
    - kubedag
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Paused
      type: boolean
      jsonPath: .status.paused
    - name: Last run
      type: string
      jsonPath: .status.lastRunState
    - name: Next run
      type: string
      jsonPath: .status.nextRunAt
    - name: Version
      type: string
      jsonPath: .status.version
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Tasks, the order they run in, and when to run them.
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
              description:
                type: string
                description: What the Dag is for.
              tags:
                description: Words to find the Dag by.
                items:
                  maxLength: 250
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              owner:
                maxLength: 250
                minLength: 1
                type: string
                description: Who answers for it.
              dagId:
                maxLength: 250
                minLength: 1
                type: string
                description: The id that tasks and other Dags know it by, where Kubernetes would refuse that as a name.
              rules:
                enum:
                - kubedag
                - airflow
                type: string
                description: Whose rules to follow where the two differ. By default airflow if it has an `airflow` task, else
                  kubedag.
              dialect:
                enum:
                - 1
                - 2
                - 3
                type: integer
                description: 'Under `rules: airflow`, the major version to follow. By default that of its `airflow` tasks,
                  or else 3.'
              schedule:
                maxLength: 1000
                type: string
                description: 'A cron (or several, joined by `;`), a preset such as @daily, or a duration (90m). Absent: manual
                  runs only.'
              timetable:
                description: 'interval, the default: a run starts when its interval ends. trigger: its logical date is the
                  tick itself.'
                enum:
                - interval
                - trigger
                type: string
              dataInterval:
                maximum: 3153600000
                minimum: 0
                pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                x-kubernetes-int-or-string: true
                description: 'With `trigger`: each run''s data interval, and so its logical date, begins this long before
                  its tick.'
              timezone:
                description: The IANA time zone of the schedule and of dates in templates. UTC by default.
                maxLength: 64
                type: string
              startDate:
                maxLength: 64
                type: string
                description: 'The earliest logical date. Absent: the first run is at the first tick after the Dag was created.'
              startDaysAgo:
                maximum: 36500
                minimum: 0
                type: integer
                description: 'In place of startDate: midnight, this many days before the Dag was first applied.'
              movingStart:
                pattern: ^(now|midnight|midnightUTC)(([+-])(([0-9]{1,4}[dhm]){1,3}))?$
                type: string
                description: 'Under `rules: airflow`, the earliest date of a manual run and of catchup: midnight-2d or now-1h.'
              refusesEarlyTriggers:
                description: 'Under `rules: airflow`, a task that triggers this Dag for a date before its start fails, and
                  makes no run.'
                type: boolean
              endDate:
                maxLength: 64
                type: string
                description: The latest logical date.
              catchup:
                description: Runs every tick since startDate, not only the latest.
                type: boolean
              paused:
                description: Starts no scheduled runs. Airflow's rules also hold others. The annotation kubedag.dev/paused
                  overrides this.
                type: boolean
              assets:
                description: Starts a run each time all of these have been updated by tasks in this namespace.
                items:
                  maxLength: 250
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              assetsRule:
                description: With `any`, one updated asset is enough.
                enum:
                - all
                - any
                type: string
              assetSets:
                description: 'In place of assetsRule: sets of those assets. A run starts once all of any one set have been
                  updated.'
                items:
                  items:
                    maxLength: 250
                    minLength: 1
                    type: string
                  maxItems: 256
                  minItems: 1
                  type: array
                maxItems: 256
                type: array
              assetUris:
                description: By an asset's name, its URI. An update from outside may give either, and a task's outlet only
                  the name.
                maxProperties: 256
                type: object
                additionalProperties:
                  maxLength: 250
                  minLength: 1
                  type: string
              maxActiveRuns:
                description: How many runs may be in progress at once. 16 by default.
                maximum: 100000
                minimum: 1
                type: integer
              maxActiveTasks:
                maximum: 1000000
                minimum: 1
                type: integer
                description: How many of the Dag's tasks may have a pod at once, over all its runs.
              sharedPods:
                description: 'How many pods each run may have for its tasks with `pod: shared`. 8 by default.'
                maximum: 1000
                minimum: 1
                type: integer
              runTimeout:
                maximum: 3153600000
                minimum: 0
                pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                x-kubernetes-int-or-string: true
                description: Fails a run that has taken this long.
              failFast:
                description: Stops a run as soon as one of its tasks has failed for good.
                type: boolean
              maxConsecutiveFailedRuns:
                maximum: 10000
                minimum: 1
                type: integer
                description: Pauses the Dag once this many of its latest runs have all failed.
              params:
                description: Values for templates and functions. A run's conf overrides them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              paramsSchema:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: A JSON Schema of an object, for the params with a run's conf over them. A run that breaks it
                  is refused.
              code:
                properties:
                  configMap:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A ConfigMap whose keys are files, or the first chunk of an archive that `kubedag compile`
                      wrote.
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
                    description: A folder of a Git repository. Each run resolves the ref once.
                  path:
                    type: string
                    description: A folder that is already in the image.
                type: object
                x-kubernetes-validations:
                - rule: '(has(self.configMap) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.path) ? 1 : 0) == 1'
                  message: give exactly one of configMap, git and path
                description: A folder that each task starts in and imports from.
              workspace:
                properties:
                  paths:
                    description: Where tasks see the volume, each path as a folder of its own. $KUBEDAG_WORKSPACE is the first.
                    items:
                      pattern: ^/.+
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  claim:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: An existing PersistentVolumeClaim. Without it, each run gets a new one.
                  createClaim:
                    description: Makes `claim` if it does not exist. kubedag never deletes it.
                    type: boolean
                  containers:
                    description: Whether `container` tasks get it too.
                    type: boolean
                  size:
                    description: The new claim's size, 1Gi by default.
                    pattern: ^\+?([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    type: string
                  storageClass:
                    type: string
                    description: The new claim's storage class.
                  accessMode:
                    description: The new claim's access mode. With ReadWriteOnce, the default, a run's tasks share a node.
                    enum:
                    - ReadWriteOnce
                    - ReadWriteMany
                    type: string
                  keep:
                    description: How long a failed run's claim stays, so that cleared tasks find their files. 3d by default.
                    maximum: 3153600000
                    minimum: 0
                    pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                    x-kubernetes-int-or-string: true
                type: object
                description: A volume that the tasks of one run share.
              history:
                properties:
                  runs:
                    description: How many finished runs the database keeps, the latest by logical date. 1000 by default.
                    maximum: 10000000
                    minimum: 1
                    type: integer
                  maxAge:
                    maximum: 3153600000
                    minimum: 0
                    pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                    x-kubernetes-int-or-string: true
                    description: Also drops runs that ended longer ago than this.
                  dagRuns:
                    description: How many finished DagRun objects to keep, of those that the controller made. 10 by default.
                    maximum: 1000
                    minimum: 0
                    type: integer
                type: object
                description: How much of the past to keep.
              onFailure:
                description: What to run when a run has failed.
                x-kubernetes-preserve-unknown-fields: true
              onSuccess:
                description: What to run when a run has succeeded.
                x-kubernetes-preserve-unknown-fields: true
              deadline:
                maximum: 3153600000
                minimum: 0
                pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                x-kubernetes-int-or-string: true
                description: A run is late if it has not ended this long after it was due. It goes on all the same.
              onLate:
                description: What to run, once, when a run is late.
                x-kubernetes-preserve-unknown-fields: true
              defaults:
                description: Any task field, for the tasks that do not set it.
                properties:
                  bash:
                    type: string
                    description: A shell script, and a template. Its last line of output is the result; exit 99 skips the
                      task.
                  python:
                    properties:
                      source:
                        type: string
                        description: Python code that defines `main`. It gets the context keys that it names, or all with
                          **context.
                      callable:
                        pattern: ^[^:\s]+:[^:\s]+$
                        type: string
                        description: package.module:function, from the image or the Dag's code.
                      kwargs:
                        description: Further arguments for the function. Strings are templates, and a lone expression keeps
                          its type.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-validations:
                    - rule: '(has(self.source) ? 1 : 0) + (has(self.callable) ? 1 : 0) == 1'
                      message: give exactly one of source and callable
                    description: A Python function. What it returns is the result.
                  container:
                    properties:
                      command:
                        items:
                          type: string
                        type: array
                        description: Replaces the image's entrypoint. Each item is a template.
                      args:
                        items:
                          type: string
                        type: array
                        description: Replaces the image's arguments. Each item is a template.
                      commandFrom:
                        type: string
                        description: One expression that gives a list, such as {{ item }}. Its items follow those of `command`.
                      argsFrom:
                        type: string
                        description: The same for `args`.
                    type: object
                    description: Runs `image` as it is.
                  operator:
                    properties:
                      class:
                        description: The import path of an Airflow operator or sensor.
                        minLength: 1
                        type: string
                      args:
                        description: Its arguments. Airflow renders the templates in them.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - class
                    type: object
                    description: Any Airflow operator or sensor.
                  airflow:
                    properties:
                      file:
                        description: The DAG file, relative to the Dag's code.
                        type: string
                      dagId:
                        description: The DAG's id in that file.
                        maxLength: 250
                        minLength: 1
                        type: string
                      taskId:
                        maxLength: 250
                        minLength: 1
                        type: string
                        description: The operator to run. Absent for a callback of the DAG itself.
                      dialect:
                        description: The major version of Airflow that the file was written for.
                        enum:
                        - 1
                        - 2
                        - 3
                        type: integer
                      callback:
                        enum:
                        - failure
                        - success
                        - retry
                        - late
                        type: string
                        description: Runs the callbacks for this event in place of the operator.
                      deadline:
                        properties:
                          since:
                            enum:
                            - queued
                            - logicalDate
                            - intervalEnd
                            type: string
                            description: What it counts from. With intervalEnd it is an SLA, which only scheduled runs have.
                          at:
                            maxLength: 64
                            type: string
                            description: A fixed moment to count from.
                          after:
                            description: How long after that the run must have succeeded.
                            maximum: 3153600000
                            minimum: 0
                            pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                            x-kubernetes-int-or-string: true
                          tasks:
                            description: For an SLA, the tasks that must have succeeded or been skipped. By default all.
                            items:
                              maxLength: 250
                              minLength: 1
                              type: string
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - rule: '(has(self.since) ? 1 : 0) + (has(self.at) ? 1 : 0) == 1'
                          message: give exactly one of since and at
                        description: In an onLate hook, when it runs. It takes the place of the Dag's `deadline`.
                      options:
                        description: Whatever else the compiler hands to the task runner.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - file
                    - dagId
                    type: object
                    description: One task of an Airflow DAG file, as `kubedag compile` writes it.
                  notify:
                    properties:
                      connection:
                        description: 'The Connection that says where to send: an Apprise URL, or Airflow''s SMTP, Slack or
                          PagerDuty form.'
                        maxLength: 250
                        minLength: 1
                        type: string
                      title:
                        type: string
                        description: A template. By default it names the Dag, the task and what happened.
                      body:
                        type: string
                        description: A template. By default it has the date, the reason and the end of the log.
                      to:
                        description: 'For email: the recipients.'
                        items:
                          type: string
                        type: array
                    required:
                    - connection
                    type: object
                    description: Sends an email, a Slack message, a PagerDuty alert or a webhook.
                  timeout:
                    maximum: 3153600000
                    minimum: 0
                    pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                    x-kubernetes-int-or-string: true
                    description: Stops an attempt that has run this long, and fails it.
                  connections:
                    description: The Connections that the task gets.
                    items:
                      maxLength: 250
                      minLength: 1
                      type: string
                    type: array
                  secretVariables:
                    description: The secret Variables that the task gets.
                    items:
                      maxLength: 250
                      minLength: 1
                      type: string
                    type: array
                  image:
                    minLength: 1
                    type: string
                    description: The image to run in. By default kubedag's own, which has bash and Python. A template.
                  requirements:
                    description: Python packages to add to the image, each as a line of a requirements.txt, such as duckdb>=1.2.
                    items:
                      maxLength: 50000
                      minLength: 1
                      type: string
                    maxItems: 2000
                    type: array
                  constraints:
                    description: Limits on the versions of whatever `requirements` bring, each as a line of a constraints
                      file.
                    items:
                      maxLength: 50000
                      minLength: 1
                      type: string
                    maxItems: 2000
                    type: array
                  packageIndex:
                    maxLength: 250
                    minLength: 1
                    type: string
                    description: The Connection with the address and the password of the index that has those packages.
                  env:
                    description: Environment variables, as in a container.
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
                  envFrom:
                    description: ConfigMaps and Secrets to take environment variables from, as in a container.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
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
                    description: CPU and memory, as in a container. Amounts are templates.
                  podTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Pod metadata and spec, merged over the task's pod. The task's container is `main`. Strings
                      are templates.
                  empty:
                    type: object
                    description: Does nothing, and gets no pod.
                  wait:
                    properties:
                      for:
                        maximum: 3153600000
                        minimum: 0
                        pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                        x-kubernetes-int-or-string: true
                        description: Waits this long.
                      until:
                        type: string
                        description: Waits until a date-time, or until a time of day (06:30) on the day the run's interval
                          ends. A template.
                      dag:
                        maxLength: 250
                        minLength: 1
                        type: string
                        description: Waits for the run of this Dag that has the same logical date to succeed.
                      signal:
                        maxLength: 1000
                        minLength: 1
                        type: string
                        description: Waits until this signal is sent to the run. Its data is the task's result. A template.
                      task:
                        maxLength: 250
                        minLength: 1
                        type: string
                        description: 'With `dag`: waits for this task of that run only.'
                      offset:
                        description: 'With `dag`: looks at the run whose logical date is this much earlier.'
                        maximum: 3153600000
                        minimum: 0
                        pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-validations:
                    - rule: '(has(self.__for__) ? 1 : 0) + (has(self.until) ? 1 : 0) + (has(self.dag) ? 1 : 0) + (has(self.signal)
                        ? 1 : 0) == 1'
                      message: give exactly one of for, until, dag and signal
                    - rule: has(self.dag) || !has(self.task)
                      message: task needs dag
                    description: Waits for a time or for another Dag, with no pod.
                  trigger:
                    properties:
                      dag:
                        description: The Dag to start, in this namespace. A template.
                        maxLength: 250
                        minLength: 1
                        type: string
                      conf:
                        description: The new run's conf. Strings are templates, and a lone expression keeps its type.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                      logicalDate:
                        type: string
                        description: 'The new run''s logical date. By default this run''s, or now under `rules: airflow`.
                          A template.'
                      wait:
                        description: Waits for the new run, and fails if it fails.
                        type: boolean
                    required:
                    - dag
                    type: object
                    description: Starts another Dag, with no pod.
                  resource:
                    properties:
                      manifest:
                        description: The object to create. Strings are templates, each of which gives one value.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      successWhen:
                        maxLength: 2000
                        minLength: 1
                        type: string
                        description: A CEL expression over the object, such as status.phase == 'Done'. Job, Pod and SparkApplication
                          have one.
                      failWhen:
                        maxLength: 2000
                        minLength: 1
                        type: string
                        description: The same, for its failure. It is looked at first.
                      keep:
                        type: boolean
                        description: Whether the object outlasts its DagRun. By default true, but false for those three kinds.
                    required:
                    - manifest
                    type: object
                    description: Creates a Kubernetes object, such as a Job, and waits for it.
                  description:
                    type: string
                    description: What the task is for.
                  upstream:
                    description: The tasks and groups that come before this one.
                    items:
                      maxLength: 250
                      minLength: 1
                      pattern: ^[^\x00-\x1f:/]+$
                      type: string
                    type: array
                  triggerRule:
                    enum:
                    - all_success
                    - all_failed
                    - all_done
                    - all_done_min_one_success
                    - all_done_setup_success
                    - all_skipped
                    - one_success
                    - one_failed
                    - one_done
                    - none_failed
                    - none_failed_min_one_success
                    - none_skipped
                    - always
                    type: string
                    description: What the upstream tasks must have done for this one to run. By default all_success, but see
                      `role`.
                  allowFailure:
                    description: Its failure does not fail the run, or hold back the tasks after it.
                    type: boolean
                  retries:
                    description: How often to try again after a failure.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  retryOn:
                    description: 'Retries for each reason, such as {Evicted: 5, OOMKilled: 2}. Those reasons do not use `retries`.'
                    type: object
                    additionalProperties:
                      maximum: 10000
                      minimum: 0
                      type: integer
                  retryDelay:
                    description: The pause before a retry, 5m by default.
                    maximum: 3153600000
                    minimum: 0
                    pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                    x-kubernetes-int-or-string: true
                  retryBackoff:
                    description: Doubles the pause with each retry, or multiplies it by this number.
                    x-kubernetes-preserve-unknown-fields: true
                    minimum: 1
                    maximum: 100
                    allOf:
                    - maxLength: 0
                      minLength: 1
                    - maxItems: 0
                      minItems: 1
                    - maxProperties: 0
                      minProperties: 1
                  maxRetryDelay:
                    description: The longest pause that back-off reaches, 1d by default.
                    maximum: 3153600000
                    minimum: 0
                    pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                    x-kubernetes-int-or-string: true
                  dependsOnPast:
                    description: Waits until this task has succeeded or been skipped in the previous scheduled run.
                    type: boolean
                  waitForDownstream:
                    description: As dependsOnPast, and waits for the tasks that directly follow it in that run too.
                    type: boolean
                  startDate:
                    maxLength: 64
                    type: string
                    description: The task is skipped in runs whose logical date is before this.
                  endDate:
                    maxLength: 64
                    type: string
                    description: The task is skipped in runs whose logical date is after this.
                  pool:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The Pool whose slots the task takes.
                  poolSlots:
                    description: How many of them it takes.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  priority:
                    description: Among tasks that wait for a slot, the highest goes first.
                    minimum: -2147483648
                    type: integer
                    maximum: 2147483647
                  params:
                    description: Values for templates and functions, over the Dag's params.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  branch:
                    description: The result names the downstream task or tasks to follow. The others are skipped.
                    type: boolean
                  shortCircuit:
                    description: A false result skips everything downstream.
                    type: boolean
                  sensor:
                    properties:
                      interval:
                        description: The pause between pokes, 60s by default. The task holds no pod and no slot meanwhile.
                        maximum: 3153600000
                        minimum: 0
                        pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                        x-kubernetes-int-or-string: true
                      timeout:
                        description: How long to keep poking, 7d by default.
                        maximum: 3153600000
                        minimum: 0
                        pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                        x-kubernetes-int-or-string: true
                      softFail:
                        description: Skips the task at the timeout, where it would fail.
                        type: boolean
                    type: object
                    description: Repeats the task until its script exits 0 or its function returns something true.
                  forEach:
                    description: Runs the task or group once for each `item` of a list, of an upstream XCom ({task, key})
                      or of a template.
                    x-kubernetes-preserve-unknown-fields: true
                  outlets:
                    description: The assets that the task updates when it succeeds.
                    items:
                      maxLength: 250
                      minLength: 1
                      type: string
                    type: array
                  group:
                    type: string
                    description: The box that the task is drawn in.
                  role:
                    enum:
                    - setup
                    - teardown
                    type: string
                    description: A teardown runs once its setup has succeeded, whatever becomes of the work between them or
                      of the run.
                  failsRun:
                    description: 'For a teardown under `rules: airflow`: it counts among the last tasks, whose states decide
                      the run''s.'
                    type: boolean
                  xcom:
                    type: boolean
                    description: Whether to collect XComs. By default true, but false for `container`.
                  outputs:
                    description: Saves what the task writes under $KUBEDAG_OUTPUTS, once it has succeeded.
                    type: boolean
                  inputs:
                    description: The earlier tasks whose outputs it gets, each under $KUBEDAG_INPUTS/TASK.
                    items:
                      maxLength: 250
                      minLength: 1
                      pattern: ^[^\x00-\x1f:/]+$
                      type: string
                    maxItems: 1000
                    type: array
                  pod:
                    description: With `shared`, a run's tasks whose pods would be the same take turns in a few long-lived
                      pods.
                    enum:
                    - own
                    - shared
                    type: string
                  cache:
                    description: 'Reuses an earlier result while all that the task is given and reads is the same: true, or
                      {key, maxAge}.'
                    x-kubernetes-preserve-unknown-fields: true
                  onFailure:
                    description: What to run when the task has failed for good.
                    x-kubernetes-preserve-unknown-fields: true
                  onRetry:
                    description: What to run when an attempt has failed and the task will try again.
                    x-kubernetes-preserve-unknown-fields: true
                  onSuccess:
                    description: What to run when the task has succeeded.
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - rule: '(has(self.empty) ? 1 : 0) + (has(self.bash) ? 1 : 0) + (has(self.python) ? 1 : 0) + (has(self.container)
                    ? 1 : 0) + (has(self.operator) ? 1 : 0) + (has(self.airflow) ? 1 : 0) + (has(self.wait) ? 1 : 0) + (has(self.trigger)
                    ? 1 : 0) + (has(self.notify) ? 1 : 0) + (has(self.resource) ? 1 : 0) <= 1'
                  message: give at most one of empty, bash, python, container, operator, airflow, wait, trigger, notify and
                    resource
              tasks:
                description: The tasks. Each has an id, and exactly one kind, `uses`, or `tasks` of its own.
                items:
                  properties:
                    bash:
                      type: string
                      description: A shell script, and a template. Its last line of output is the result; exit 99 skips the
                        task.
                    python:
                      properties:
                        source:
                          type: string
                          description: Python code that defines `main`. It gets the context keys that it names, or all with
                            **context.
                        callable:
                          pattern: ^[^:\s]+:[^:\s]+$
                          type: string
                          description: package.module:function, from the image or the Dag's code.
                        kwargs:
                          description: Further arguments for the function. Strings are templates, and a lone expression keeps
                            its type.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-validations:
                      - rule: '(has(self.source) ? 1 : 0) + (has(self.callable) ? 1 : 0) == 1'
                        message: give exactly one of source and callable
                      description: A Python function. What it returns is the result.
                    container:
                      properties:
                        command:
                          items:
                            type: string
                          type: array
                          description: Replaces the image's entrypoint. Each item is a template.
                        args:
                          items:
                            type: string
                          type: array
                          description: Replaces the image's arguments. Each item is a template.
                        commandFrom:
                          type: string
                          description: One expression that gives a list, such as {{ item }}. Its items follow those of `command`.
                        argsFrom:
                          type: string
                          description: The same for `args`.
                      type: object
                      description: Runs `image` as it is.
                    operator:
                      properties:
                        class:
                          description: The import path of an Airflow operator or sensor.
                          minLength: 1
                          type: string
                        args:
                          description: Its arguments. Airflow renders the templates in them.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - class
                      type: object
                      description: Any Airflow operator or sensor.
                    airflow:
                      properties:
                        file:
                          description: The DAG file, relative to the Dag's code.
                          type: string
                        dagId:
                          description: The DAG's id in that file.
                          maxLength: 250
                          minLength: 1
                          type: string
                        taskId:
                          maxLength: 250
                          minLength: 1
                          type: string
                          description: The operator to run. Absent for a callback of the DAG itself.
                        dialect:
                          description: The major version of Airflow that the file was written for.
                          enum:
                          - 1
                          - 2
                          - 3
                          type: integer
                        callback:
                          enum:
                          - failure
                          - success
                          - retry
                          - late
                          type: string
                          description: Runs the callbacks for this event in place of the operator.
                        deadline:
                          properties:
                            since:
                              enum:
                              - queued
                              - logicalDate
                              - intervalEnd
                              type: string
                              description: What it counts from. With intervalEnd it is an SLA, which only scheduled runs have.
                            at:
                              maxLength: 64
                              type: string
                              description: A fixed moment to count from.
                            after:
                              description: How long after that the run must have succeeded.
                              maximum: 3153600000
                              minimum: 0
                              pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                              x-kubernetes-int-or-string: true
                            tasks:
                              description: For an SLA, the tasks that must have succeeded or been skipped. By default all.
                              items:
                                maxLength: 250
                                minLength: 1
                                type: string
                              type: array
                          type: object
                          x-kubernetes-validations:
                          - rule: '(has(self.since) ? 1 : 0) + (has(self.at) ? 1 : 0) == 1'
                            message: give exactly one of since and at
                          description: In an onLate hook, when it runs. It takes the place of the Dag's `deadline`.
                        options:
                          description: Whatever else the compiler hands to the task runner.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - file
                      - dagId
                      type: object
                      description: One task of an Airflow DAG file, as `kubedag compile` writes it.
                    notify:
                      properties:
                        connection:
                          description: 'The Connection that says where to send: an Apprise URL, or Airflow''s SMTP, Slack
                            or PagerDuty form.'
                          maxLength: 250
                          minLength: 1
                          type: string
                        title:
                          type: string
                          description: A template. By default it names the Dag, the task and what happened.
                        body:
                          type: string
                          description: A template. By default it has the date, the reason and the end of the log.
                        to:
                          description: 'For email: the recipients.'
                          items:
                            type: string
                          type: array
                      required:
                      - connection
                      type: object
                      description: Sends an email, a Slack message, a PagerDuty alert or a webhook.
                    timeout:
                      maximum: 3153600000
                      minimum: 0
                      pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                      x-kubernetes-int-or-string: true
                      description: Stops an attempt that has run this long, and fails it.
                    connections:
                      description: The Connections that the task gets.
                      items:
                        maxLength: 250
                        minLength: 1
                        type: string
                      type: array
                    secretVariables:
                      description: The secret Variables that the task gets.
                      items:
                        maxLength: 250
                        minLength: 1
                        type: string
                      type: array
                    image:
                      minLength: 1
                      type: string
                      description: The image to run in. By default kubedag's own, which has bash and Python. A template.
                    requirements:
                      description: Python packages to add to the image, each as a line of a requirements.txt, such as duckdb>=1.2.
                      items:
                        maxLength: 50000
                        minLength: 1
                        type: string
                      maxItems: 2000
                      type: array
                    constraints:
                      description: Limits on the versions of whatever `requirements` bring, each as a line of a constraints
                        file.
                      items:
                        maxLength: 50000
                        minLength: 1
                        type: string
                      maxItems: 2000
                      type: array
                    packageIndex:
                      maxLength: 250
                      minLength: 1
                      type: string
                      description: The Connection with the address and the password of the index that has those packages.
                    env:
                      description: Environment variables, as in a container.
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
                    envFrom:
                      description: ConfigMaps and Secrets to take environment variables from, as in a container.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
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
                      description: CPU and memory, as in a container. Amounts are templates.
                    podTemplate:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Pod metadata and spec, merged over the task's pod. The task's container is `main`. Strings
                        are templates.
                    empty:
                      type: object
                      description: Does nothing, and gets no pod.
                    wait:
                      properties:
                        for:
                          maximum: 3153600000
                          minimum: 0
                          pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                          x-kubernetes-int-or-string: true
                          description: Waits this long.
                        until:
                          type: string
                          description: Waits until a date-time, or until a time of day (06:30) on the day the run's interval
                            ends. A template.
                        dag:
                          maxLength: 250
                          minLength: 1
                          type: string
                          description: Waits for the run of this Dag that has the same logical date to succeed.
                        signal:
                          maxLength: 1000
                          minLength: 1
                          type: string
                          description: Waits until this signal is sent to the run. Its data is the task's result. A template.
                        task:
                          maxLength: 250
                          minLength: 1
                          type: string
                          description: 'With `dag`: waits for this task of that run only.'
                        offset:
                          description: 'With `dag`: looks at the run whose logical date is this much earlier.'
                          maximum: 3153600000
                          minimum: 0
                          pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                          x-kubernetes-int-or-string: true
                      type: object
                      x-kubernetes-validations:
                      - rule: '(has(self.__for__) ? 1 : 0) + (has(self.until) ? 1 : 0) + (has(self.dag) ? 1 : 0) + (has(self.signal)
                          ? 1 : 0) == 1'
                        message: give exactly one of for, until, dag and signal
                      - rule: has(self.dag) || !has(self.task)
                        message: task needs dag
                      description: Waits for a time or for another Dag, with no pod.
                    trigger:
                      properties:
                        dag:
                          description: The Dag to start, in this namespace. A template.
                          maxLength: 250
                          minLength: 1
                          type: string
                        conf:
                          description: The new run's conf. Strings are templates, and a lone expression keeps its type.
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                            nullable: true
                        logicalDate:
                          type: string
                          description: 'The new run''s logical date. By default this run''s, or now under `rules: airflow`.
                            A template.'
                        wait:
                          description: Waits for the new run, and fails if it fails.
                          type: boolean
                      required:
                      - dag
                      type: object
                      description: Starts another Dag, with no pod.
                    resource:
                      properties:
                        manifest:
                          description: The object to create. Strings are templates, each of which gives one value.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        successWhen:
                          maxLength: 2000
                          minLength: 1
                          type: string
                          description: A CEL expression over the object, such as status.phase == 'Done'. Job, Pod and SparkApplication
                            have one.
                        failWhen:
                          maxLength: 2000
                          minLength: 1
                          type: string
                          description: The same, for its failure. It is looked at first.
                        keep:
                          type: boolean
                          description: Whether the object outlasts its DagRun. By default true, but false for those three
                            kinds.
                      required:
                      - manifest
                      type: object
                      description: Creates a Kubernetes object, such as a Job, and waits for it.
                    description:
                      type: string
                      description: What the task is for.
                    upstream:
                      description: The tasks and groups that come before this one.
                      items:
                        maxLength: 250
                        minLength: 1
                        pattern: ^[^\x00-\x1f:/]+$
                        type: string
                      type: array
                    triggerRule:
                      enum:
                      - all_success
                      - all_failed
                      - all_done
                      - all_done_min_one_success
                      - all_done_setup_success
                      - all_skipped
                      - one_success
                      - one_failed
                      - one_done
                      - none_failed
                      - none_failed_min_one_success
                      - none_skipped
                      - always
                      type: string
                      description: What the upstream tasks must have done for this one to run. By default all_success, but
                        see `role`.
                    allowFailure:
                      description: Its failure does not fail the run, or hold back the tasks after it.
                      type: boolean
                    retries:
                      description: How often to try again after a failure.
                      maximum: 10000
                      minimum: 0
                      type: integer
                    retryOn:
                      description: 'Retries for each reason, such as {Evicted: 5, OOMKilled: 2}. Those reasons do not use
                        `retries`.'
                      type: object
                      additionalProperties:
                        maximum: 10000
                        minimum: 0
                        type: integer
                    retryDelay:
                      description: The pause before a retry, 5m by default.
                      maximum: 3153600000
                      minimum: 0
                      pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                      x-kubernetes-int-or-string: true
                    retryBackoff:
                      description: Doubles the pause with each retry, or multiplies it by this number.
                      x-kubernetes-preserve-unknown-fields: true
                      minimum: 1
                      maximum: 100
                      allOf:
                      - maxLength: 0
                        minLength: 1
                      - maxItems: 0
                        minItems: 1
                      - maxProperties: 0
                        minProperties: 1
                    maxRetryDelay:
                      description: The longest pause that back-off reaches, 1d by default.
                      maximum: 3153600000
                      minimum: 0
                      pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                      x-kubernetes-int-or-string: true
                    dependsOnPast:
                      description: Waits until this task has succeeded or been skipped in the previous scheduled run.
                      type: boolean
                    waitForDownstream:
                      description: As dependsOnPast, and waits for the tasks that directly follow it in that run too.
                      type: boolean
                    startDate:
                      maxLength: 64
                      type: string
                      description: The task is skipped in runs whose logical date is before this.
                    endDate:
                      maxLength: 64
                      type: string
                      description: The task is skipped in runs whose logical date is after this.
                    pool:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                      description: The Pool whose slots the task takes.
                    poolSlots:
                      description: How many of them it takes.
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    priority:
                      description: Among tasks that wait for a slot, the highest goes first.
                      minimum: -2147483648
                      type: integer
                      maximum: 2147483647
                    params:
                      description: Values for templates and functions, over the Dag's params.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    branch:
                      description: The result names the downstream task or tasks to follow. The others are skipped.
                      type: boolean
                    shortCircuit:
                      description: A false result skips everything downstream.
                      type: boolean
                    sensor:
                      properties:
                        interval:
                          description: The pause between pokes, 60s by default. The task holds no pod and no slot meanwhile.
                          maximum: 3153600000
                          minimum: 0
                          pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                          x-kubernetes-int-or-string: true
                        timeout:
                          description: How long to keep poking, 7d by default.
                          maximum: 3153600000
                          minimum: 0
                          pattern: ^([0-9]{1,12}(\.[0-9]{1,6})?|([0-9]{1,12}(\.[0-9]{1,6})?(ms|s|m|h|d|w) ?){1,6})$
                          x-kubernetes-int-or-string: true
                        softFail:
                          description: Skips the task at the timeout, where it would fail.
                          type: boolean
                      type: object
                      description: Repeats the task until its script exits 0 or its function returns something true.
                    forEach:
                      description: Runs the task or group once for each `item` of a list, of an upstream XCom ({task, key})
                        or of a template.
                      x-kubernetes-preserve-unknown-fields: true
                    outlets:
                      description: The assets that the task updates when it succeeds.
                      items:
                        maxLength: 250
                        minLength: 1
                        type: string
                      type: array
                    group:
                      type: string
                      description: The box that the task is drawn in.
                    role:
                      enum:
                      - setup
                      - teardown
                      type: string
                      description: A teardown runs once its setup has succeeded, whatever becomes of the work between them
                        or of the run.
                    failsRun:
                      description: 'For a teardown under `rules: airflow`: it counts among the last tasks, whose states decide
                        the run''s.'
                      type: boolean
                    xcom:
                      type: boolean
                      description: Whether to collect XComs. By default true, but false for `container`.
                    outputs:
                      description: Saves what the task writes under $KUBEDAG_OUTPUTS, once it has succeeded.
                      type: boolean
                    inputs:
                      description: The earlier tasks whose outputs it gets, each under $KUBEDAG_INPUTS/TASK.
                      items:
                        maxLength: 250
                        minLength: 1
                        pattern: ^[^\x00-\x1f:/]+$
                        type: string
                      maxItems: 1000
                      type: array
                    pod:
                      description: With `shared`, a run's tasks whose pods would be the same take turns in a few long-lived
                        pods.
                      enum:
                      - own
                      - shared
                      type: string
                    cache:
                      description: 'Reuses an earlier result while all that the task is given and reads is the same: true,
                        or {key, maxAge}.'
                      x-kubernetes-preserve-unknown-fields: true
                    onFailure:
                      description: What to run when the task has failed for good.
                      x-kubernetes-preserve-unknown-fields: true
                    onRetry:
                      description: What to run when an attempt has failed and the task will try again.
                      x-kubernetes-preserve-unknown-fields: true
                    onSuccess:
                      description: What to run when the task has succeeded.
                      x-kubernetes-preserve-unknown-fields: true
                    id:
                      description: The task's name, unique in its Dag or its group.
                      maxLength: 250
                      minLength: 1
                      pattern: ^[^\x00-\x1f:/]+$
                      type: string
                    tasks:
                      description: 'In place of a kind: makes it a group of these tasks. With forEach, each item goes through
                        them by itself.'
                      type: array
                      minItems: 1
                      maxItems: 10000
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    uses:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                      description: 'In place of a kind: makes it a group of the tasks of this TaskGroup, in the same namespace.'
                    with:
                      description: The values of that TaskGroup's params. Templates, where a lone expression keeps its type.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    defaults:
                      description: 'For a group: any task field, for those of its tasks that do not set it.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    prefixIds:
                      description: 'For a group: its tasks have the ids GROUP.TASK. With false they keep their own.'
                      type: boolean
                  required:
                  - id
                  type: object
                maxItems: 10000
                minItems: 1
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - id
            required:
            - tasks
            type: object
            x-kubernetes-validations:
            - rule: '!has(self.startDate) || !has(self.startDaysAgo)'
              message: give either startDate or startDaysAgo
            - rule: 'size(self.tasks) > 25 || self.tasks.all(t, [(has(t.empty) ? 1 : 0) + (has(t.bash) ? 1 : 0) + (has(t.python)
                ? 1 : 0) + (has(t.container) ? 1 : 0) + (has(t.operator) ? 1 : 0) + (has(t.airflow) ? 1 : 0) + (has(t.wait)
                ? 1 : 0) + (has(t.trigger) ? 1 : 0) + (has(t.notify) ? 1 : 0) + (has(t.resource) ? 1 : 0) + (has(t.tasks)
                ? 1 : 0) + (has(t.uses) ? 1 : 0)].all(n, n == 1 || n == 0 && has(self.defaults) && (has(self.defaults.empty)
                ? 1 : 0) + (has(self.defaults.bash) ? 1 : 0) + (has(self.defaults.python) ? 1 : 0) + (has(self.defaults.container)
                ? 1 : 0) + (has(self.defaults.operator) ? 1 : 0) + (has(self.defaults.airflow) ? 1 : 0) + (has(self.defaults.wait)
                ? 1 : 0) + (has(self.defaults.trigger) ? 1 : 0) + (has(self.defaults.notify) ? 1 : 0) + (has(self.defaults.resource)
                ? 1 : 0) > 0))'
              message: each task needs exactly one kind of empty, bash, python, container, operator, airflow, wait, trigger,
                notify and resource, or uses, or tasks of its own
              messageExpression: 'self.tasks.map(t, ![(has(t.empty) ? 1 : 0) + (has(t.bash) ? 1 : 0) + (has(t.python) ? 1
                : 0) + (has(t.container) ? 1 : 0) + (has(t.operator) ? 1 : 0) + (has(t.airflow) ? 1 : 0) + (has(t.wait) ?
                1 : 0) + (has(t.trigger) ? 1 : 0) + (has(t.notify) ? 1 : 0) + (has(t.resource) ? 1 : 0) + (has(t.tasks) ?
                1 : 0) + (has(t.uses) ? 1 : 0)].all(n, n == 1 || n == 0 && has(self.defaults) && (has(self.defaults.empty)
                ? 1 : 0) + (has(self.defaults.bash) ? 1 : 0) + (has(self.defaults.python) ? 1 : 0) + (has(self.defaults.container)
                ? 1 : 0) + (has(self.defaults.operator) ? 1 : 0) + (has(self.defaults.airflow) ? 1 : 0) + (has(self.defaults.wait)
                ? 1 : 0) + (has(self.defaults.trigger) ? 1 : 0) + (has(self.defaults.notify) ? 1 : 0) + (has(self.defaults.resource)
                ? 1 : 0) > 0), ''the task '' + t.id + '' needs exactly one kind of empty, bash, python, container, operator,
                airflow, wait, trigger, notify and resource, or uses, or tasks of its own'')[0]'
              fieldPath: .tasks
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
              paused:
                type: boolean
                description: Whether the Dag is paused, by its spec or by the annotation.
              version:
                type: string
                description: The hash of the spec that new runs use.
              nextRunAt:
                format: date-time
                type: string
                description: When the next scheduled run is due.
              lastRun:
                type: string
                description: The name of the latest run.
              lastRunState:
                type: string
                description: That run's state.
              storeId:
                type: string
                description: The database that holds the Dag's history, to notice one that was lost.
              cursor:
                format: date-time
                type: string
                description: How far the schedule has got, to notice a database that was restored.
            type: object
