# Generated from model/skerry_model/spec/models.py by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: processingblocks.skerry.dev
spec:
  group: skerry.dev
  scope: Namespaced
  names:
    kind: ProcessingBlock
    plural: processingblocks
    singular: processingblock
    shortNames:
    - pb
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: A workflow of Execution Engines, each beside its own Data Island.
        required:
        - spec
        properties:
          spec:
            description: A workflow.
            type: object
            properties:
              type:
                description: The kind of block. Real-time blocks preempt batch blocks.
                type: string
              priority:
                description: The stages of a block with a higher priority are scheduled first.
                type: integer
              dependsOn:
                description: Blocks that must succeed first. This block waits for any that do not exist yet, and fails if
                  one fails.
                type: array
                items:
                  type: string
              parameters:
                description: Named values that expressions can read. `skerry run -p` overrides them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              image:
                description: The container image for stages that do not set one. Defaults to the Helm chart's image.
                type: string
              maxParallel:
                description: The maximum number of the block's engines that run at once.
                type: integer
              stages:
                description: The stages to run. Their dependencies determine the order.
                type: array
                items:
                  description: A program, a group of stages, or the use of a template.
                  type: object
                  properties:
                    command:
                      description: 'A program and its arguments, run without a shell. `{glob: PATTERN}` expands to paths in
                        numeric order.'
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    python:
                      description: A Python function to run, as `module:function`.
                      type: string
                    stages:
                      description: Nested stages, which make this stage a group.
                      type: array
                      items:
                        description: A program, a group of stages, or the use of a template.
                        type: object
                        properties:
                          command:
                            description: 'A program and its arguments, run without a shell. `{glob: PATTERN}` expands to paths
                              in numeric order.'
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          python:
                            description: A Python function to run, as `module:function`.
                            type: string
                          stages:
                            description: Nested stages, which make this stage a group.
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              type: object
                          use:
                            description: The name of the template to use.
                            type: string
                          with:
                            description: Keyword arguments of the function, or parameters of the template.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          engine:
                            description: How the program is run. By default it is a single process.
                            type: object
                            properties:
                              kind:
                                description: One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`.
                                type: string
                              workers:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `dask`: the number of worker pods. Default 1.'
                              dashboard:
                                description: 'For `dask`: serves the Dask dashboard, on loopback only, so that `skerry ui`
                                  can link to it.'
                                type: boolean
                              ranks:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `mpi`: the number of ranks. Default 1.'
                              ranksPerPod:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `mpi`: the number of ranks in each pod. Default 1.'
                              cache:
                                description: Adds a pod that runs a cache.
                                type: object
                                properties:
                                  inputs:
                                    description: Inputs to load into the cache before the program starts. Each file is stored
                                      under the key `INPUT/PATH`.
                                    type: array
                                    items:
                                      type: string
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                          image:
                            description: The container image. Defaults to the image of the group, then of the block, then
                              of the Helm chart.
                            type: string
                          env:
                            description: Environment variables, added to those inherited from the group.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          resources:
                            description: 'Resources for each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Pod settings. By default they are inherited from the group.
                            type: object
                            properties:
                              nodeSelector:
                                description: Labels that the node must have.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tolerations:
                                description: Node taints that the pods tolerate.
                                type: array
                                items:
                                  description: A Kubernetes toleration, with the same fields as in a pod's spec.
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      type: string
                                    value:
                                      type: string
                                    effect:
                                      type: string
                                    tolerationSeconds:
                                      type: integer
                                  x-kubernetes-preserve-unknown-fields: true
                              secrets:
                                description: Secrets to pass to the program.
                                type: array
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                              imagePullSecrets:
                                description: Secrets for pulling the image.
                                type: array
                                items:
                                  type: string
                              scratch:
                                description: Whether `scratch/` is shared in the buffer or local to each pod. Defaults to
                                  the Helm value `storage.scratch`.
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                          inputs:
                            description: Folders to read, by name.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          outputs:
                            description: Folders to write, by name.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          publishes:
                            description: The queues that the stage writes to.
                            type: array
                            items:
                              type: string
                          subscribes:
                            description: The queues that the stage reads from.
                            type: array
                            items:
                              type: string
                          ports:
                            description: Ports, by name. Their addresses appear in the status and in `stages.NAME.addresses`
                              once the engine is ready.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          after:
                            description: Stages to wait for.
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          join:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'How many dependencies must be satisfied: `all` (default), `any`, a number, or `active`
                              (all not skipped).'
                          when:
                            description: Skips the stage if false. A condition that reads the stage's `item` or `index` applies
                              to each instance.
                            x-kubernetes-preserve-unknown-fields: true
                          forEach:
                            x-kubernetes-preserve-unknown-fields: true
                            description: A list, or an expression that returns a list. The stage runs one instance for each
                              element.
                          as:
                            description: A second name for `item`, which stays visible inside a nested `forEach`.
                            type: string
                          maxParallel:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'With `forEach`: the maximum number of instances that run at once.'
                          pool:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'With `forEach` and `python`: the number of long-lived workers to run the items in,
                              instead of a pod for each.'
                          minSucceeded:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'With `forEach`: continues without failed instances, as long as this many can still
                              succeed.'
                          loop:
                            description: Repeats a group.
                            type: object
                            properties:
                              until:
                                description: A condition that is evaluated after each iteration. The loop ends when it is
                                  true.
                                x-kubernetes-preserve-unknown-fields: true
                              while:
                                description: A condition that is evaluated before each iteration. The loop ends when it is
                                  false.
                                x-kubernetes-preserve-unknown-fields: true
                              maxIterations:
                                x-kubernetes-preserve-unknown-fields: true
                                description: Without a condition, the exact number of iterations. With a condition, the maximum,
                                  by default 100.
                              onLimit:
                                description: The loop's outcome if it reaches `maxIterations` before its condition ends it.
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            x-kubernetes-preserve-unknown-fields: true
                            description: How long an attempt or a group may run, such as `90s` or `2h`.
                          supervision:
                            description: How failures are handled.
                            type: object
                            properties:
                              strategy:
                                description: '`oneForOne` restarts only the failed stage. `allForOne` restarts all running
                                  stages of the group.'
                                type: string
                              maxRestarts:
                                description: How often each instance may restart in any period of `within`. A further failure
                                  escalates.
                                type: integer
                              within:
                                description: The period over which `maxRestarts` is counted.
                                type: string
                              backoff:
                                description: The delay before a restart. It doubles with each restart, up to 10 minutes.
                                type: string
                              rules:
                                description: The first matching rule applies. A stage's own rules are checked before inherited
                                  rules.
                                type: array
                                items:
                                  description: What to do about one kind of failure. A rule applies only if all its conditions
                                    match.
                                  type: object
                                  properties:
                                    causes:
                                      description: The causes to match. `Lost` and `Preempted` match only if they are listed.
                                      type: array
                                      items:
                                        type: string
                                    exitCodes:
                                      description: The exit codes to match.
                                      type: array
                                      items:
                                        type: integer
                                    exceptions:
                                      description: The Python exceptions to match, by the name of their class or a base class.
                                      type: array
                                      items:
                                        type: string
                                    action:
                                      description: Continue with the outputs written so far, retry, drop the instance, or
                                        pass the failure to the group.
                                      type: string
                                    memoryFactor:
                                      description: 'With `restart`: multiplies the stage''s memory after an `OutOfMemory`
                                        failure.'
                                      type: number
                                  x-kubernetes-preserve-unknown-fields: true
                              beforeRestart:
                                description: A command to run in the failed attempt's working folder, before a restart.
                                type: array
                                items:
                                  type: string
                              afterRestart:
                                description: A command to run in the new attempt's working folder, before the program starts
                                  again.
                                type: array
                                items:
                                  type: string
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: The stage's name. It must be unique in the whole block, including inside groups.
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    use:
                      description: The name of the template to use.
                      type: string
                    with:
                      description: Keyword arguments of the function, or parameters of the template.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    engine:
                      description: How the program is run. By default it is a single process.
                      type: object
                      properties:
                        kind:
                          description: One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`.
                          type: string
                        workers:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `dask`: the number of worker pods. Default 1.'
                        dashboard:
                          description: 'For `dask`: serves the Dask dashboard, on loopback only, so that `skerry ui` can link
                            to it.'
                          type: boolean
                        ranks:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `mpi`: the number of ranks. Default 1.'
                        ranksPerPod:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `mpi`: the number of ranks in each pod. Default 1.'
                        cache:
                          description: Adds a pod that runs a cache.
                          type: object
                          properties:
                            inputs:
                              description: Inputs to load into the cache before the program starts. Each file is stored under
                                the key `INPUT/PATH`.
                              type: array
                              items:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    image:
                      description: The container image. Defaults to the image of the group, then of the block, then of the
                        Helm chart.
                      type: string
                    env:
                      description: Environment variables, added to those inherited from the group.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: 'Resources for each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod settings. By default they are inherited from the group.
                      type: object
                      properties:
                        nodeSelector:
                          description: Labels that the node must have.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Node taints that the pods tolerate.
                          type: array
                          items:
                            description: A Kubernetes toleration, with the same fields as in a pod's spec.
                            type: object
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                              value:
                                type: string
                              effect:
                                type: string
                              tolerationSeconds:
                                type: integer
                            x-kubernetes-preserve-unknown-fields: true
                        secrets:
                          description: Secrets to pass to the program.
                          type: array
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                        imagePullSecrets:
                          description: Secrets for pulling the image.
                          type: array
                          items:
                            type: string
                        scratch:
                          description: Whether `scratch/` is shared in the buffer or local to each pod. Defaults to the Helm
                            value `storage.scratch`.
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                    inputs:
                      description: Folders to read, by name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    outputs:
                      description: Folders to write, by name.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    publishes:
                      description: The queues that the stage writes to.
                      type: array
                      items:
                        type: string
                    subscribes:
                      description: The queues that the stage reads from.
                      type: array
                      items:
                        type: string
                    ports:
                      description: Ports, by name. Their addresses appear in the status and in `stages.NAME.addresses` once
                        the engine is ready.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    after:
                      description: Stages to wait for.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    join:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'How many dependencies must be satisfied: `all` (default), `any`, a number, or `active`
                        (all not skipped).'
                    when:
                      description: Skips the stage if false. A condition that reads the stage's `item` or `index` applies
                        to each instance.
                      x-kubernetes-preserve-unknown-fields: true
                    forEach:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A list, or an expression that returns a list. The stage runs one instance for each element.
                    as:
                      description: A second name for `item`, which stays visible inside a nested `forEach`.
                      type: string
                    maxParallel:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'With `forEach`: the maximum number of instances that run at once.'
                    pool:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'With `forEach` and `python`: the number of long-lived workers to run the items in, instead
                        of a pod for each.'
                    minSucceeded:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'With `forEach`: continues without failed instances, as long as this many can still succeed.'
                    loop:
                      description: Repeats a group.
                      type: object
                      properties:
                        until:
                          description: A condition that is evaluated after each iteration. The loop ends when it is true.
                          x-kubernetes-preserve-unknown-fields: true
                        while:
                          description: A condition that is evaluated before each iteration. The loop ends when it is false.
                          x-kubernetes-preserve-unknown-fields: true
                        maxIterations:
                          x-kubernetes-preserve-unknown-fields: true
                          description: Without a condition, the exact number of iterations. With a condition, the maximum,
                            by default 100.
                        onLimit:
                          description: The loop's outcome if it reaches `maxIterations` before its condition ends it.
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How long an attempt or a group may run, such as `90s` or `2h`.
                    supervision:
                      description: How failures are handled.
                      type: object
                      properties:
                        strategy:
                          description: '`oneForOne` restarts only the failed stage. `allForOne` restarts all running stages
                            of the group.'
                          type: string
                        maxRestarts:
                          description: How often each instance may restart in any period of `within`. A further failure escalates.
                          type: integer
                        within:
                          description: The period over which `maxRestarts` is counted.
                          type: string
                        backoff:
                          description: The delay before a restart. It doubles with each restart, up to 10 minutes.
                          type: string
                        rules:
                          description: The first matching rule applies. A stage's own rules are checked before inherited rules.
                          type: array
                          items:
                            description: What to do about one kind of failure. A rule applies only if all its conditions match.
                            type: object
                            properties:
                              causes:
                                description: The causes to match. `Lost` and `Preempted` match only if they are listed.
                                type: array
                                items:
                                  type: string
                              exitCodes:
                                description: The exit codes to match.
                                type: array
                                items:
                                  type: integer
                              exceptions:
                                description: The Python exceptions to match, by the name of their class or a base class.
                                type: array
                                items:
                                  type: string
                              action:
                                description: Continue with the outputs written so far, retry, drop the instance, or pass the
                                  failure to the group.
                                type: string
                              memoryFactor:
                                description: 'With `restart`: multiplies the stage''s memory after an `OutOfMemory` failure.'
                                type: number
                            x-kubernetes-preserve-unknown-fields: true
                        beforeRestart:
                          description: A command to run in the failed attempt's working folder, before a restart.
                          type: array
                          items:
                            type: string
                        afterRestart:
                          description: A command to run in the new attempt's working folder, before the program starts again.
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: The stage's name. It must be unique in the whole block, including inside groups.
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              templates:
                description: Reusable stages and groups, by name.
                x-kubernetes-preserve-unknown-fields: true
              queues:
                description: Data Queues, by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              supervision:
                description: How failures are handled, unless a stage or group overrides it.
                type: object
                properties:
                  strategy:
                    description: '`oneForOne` restarts only the failed stage. `allForOne` restarts all running stages of the
                      group.'
                    type: string
                  maxRestarts:
                    description: How often each instance may restart in any period of `within`. A further failure escalates.
                    type: integer
                  within:
                    description: The period over which `maxRestarts` is counted.
                    type: string
                  backoff:
                    description: The delay before a restart. It doubles with each restart, up to 10 minutes.
                    type: string
                  rules:
                    description: The first matching rule applies. A stage's own rules are checked before inherited rules.
                    type: array
                    items:
                      description: What to do about one kind of failure. A rule applies only if all its conditions match.
                      type: object
                      properties:
                        causes:
                          description: The causes to match. `Lost` and `Preempted` match only if they are listed.
                          type: array
                          items:
                            type: string
                        exitCodes:
                          description: The exit codes to match.
                          type: array
                          items:
                            type: integer
                        exceptions:
                          description: The Python exceptions to match, by the name of their class or a base class.
                          type: array
                          items:
                            type: string
                        action:
                          description: Continue with the outputs written so far, retry, drop the instance, or pass the failure
                            to the group.
                          type: string
                        memoryFactor:
                          description: 'With `restart`: multiplies the stage''s memory after an `OutOfMemory` failure.'
                          type: number
                      x-kubernetes-preserve-unknown-fields: true
                  beforeRestart:
                    description: A command to run in the failed attempt's working folder, before a restart.
                    type: array
                    items:
                      type: string
                  afterRestart:
                    description: A command to run in the new attempt's working folder, before the program starts again.
                    type: array
                    items:
                      type: string
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                description: Set to `true` to cancel the run.
                type: boolean
              finish:
                description: 'Ends a real-time run gracefully: its running stages get SIGTERM, and their outputs are published.'
                type: boolean
              rerun:
                description: Requests another run.
                type: object
                properties:
                  run:
                    description: The number of the new run, which must be greater than `status.run`.
                    type: integer
                  failed:
                    description: Reuses every successful instance whose inputs are unchanged, even if its program has changed.
                    type: boolean
                  from:
                    description: Also repeats this stage and all stages downstream of it.
                    type: string
                x-kubernetes-preserve-unknown-fields: true
                required:
                - run
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              run:
                type: integer
              stages:
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              products:
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.?status.?run.orValue(0) < self.spec.?rerun.?run.orValue(1) || ([dyn(self.spec).?type, dyn(self.spec).?priority,
            dyn(self.spec).?dependsOn, dyn(self.spec).?parameters, dyn(self.spec).?image, dyn(self.spec).?maxParallel, dyn(self.spec).?stages,
            dyn(self.spec).?templates, dyn(self.spec).?queues, dyn(self.spec).?supervision] == [dyn(oldSelf.spec).?type, dyn(oldSelf.spec).?priority,
            dyn(oldSelf.spec).?dependsOn, dyn(oldSelf.spec).?parameters, dyn(oldSelf.spec).?image, dyn(oldSelf.spec).?maxParallel,
            dyn(oldSelf.spec).?stages, dyn(oldSelf.spec).?templates, dyn(oldSelf.spec).?queues, dyn(oldSelf.spec).?supervision])
          message: 'this block has started, so its spec changes only with a rerun: use `skerry rerun --cluster -f FILE`, set
            spec.rerun.run to one more than status.run, or delete the block first'
        - rule: '!self.spec.?finish.orValue(false) || oldSelf.spec.?finish.orValue(false) || self.spec.?type.orValue('''')
            == ''realtime'''
          message: only a real-time block can be finished; a batch block ends by itself, or with spec.cancel
