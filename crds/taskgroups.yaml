# Generated from the models by `python -m kubedag.resources.crd crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: taskgroups.kubedag.dev
spec:
  group: kubedag.dev
  scope: Namespaced
  names:
    kind: TaskGroup
    listKind: TaskGroupList
    plural: taskgroups
    singular: taskgroup
    shortNames:
    - dgt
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
    - name: Tasks
      type: integer
      jsonPath: .status.tasks
    - name: Dags
      type: integer
      jsonPath: .status.dags
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Tasks that the Dags of a namespace can use.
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
                description: What the tasks are for.
              params:
                description: What `with` can give it, each with its default. One that is null must be given.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              defaults:
                description: Any task field, for those of its tasks that do not set it.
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
                description: The tasks, as in a Dag. They may use other TaskGroups.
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
              tasks:
                type: integer
                description: How many tasks each use adds to a Dag.
              dags:
                type: integer
                description: How many Dags use it, directly or through another TaskGroup.
            type: object
