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
                description: Real-time work preempts batch work.
                type: string
              priority:
                description: Engines of a higher priority are admitted first.
                type: integer
              dependsOn:
                description: Other blocks. A missing one is waited for, and a failed one fails this.
                type: array
                items:
                  type: string
              parameters:
                description: Values that expressions can read, and `-p` can set.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              image:
                description: For every stage that names none. By default the chart's.
                type: string
              maxParallel:
                description: How many engines of the block run at once.
                type: integer
              stages:
                description: What to run. Links between stages give the order.
                type: array
                items:
                  description: A program, a group of stages, or the use of a template.
                  type: object
                  properties:
                    command:
                      description: 'An argument list, never given to a shell. `{glob: PATTERN}` expands in numeric order.'
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    python:
                      description: A function, as `module:function`.
                      type: string
                    stages:
                      description: Makes this a group.
                      type: array
                      items:
                        description: A program, a group of stages, or the use of a template.
                        type: object
                        properties:
                          command:
                            description: 'An argument list, never given to a shell. `{glob: PATTERN}` expands in numeric order.'
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          python:
                            description: A function, as `module:function`.
                            type: string
                          stages:
                            description: Makes this a group.
                            type: array
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                              type: object
                          use:
                            description: The name of a template.
                            type: string
                          with:
                            description: Keyword arguments of the function, or parameters of the template.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          engine:
                            description: By default, one process.
                            type: object
                            properties:
                              kind:
                                description: One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`.
                                type: string
                              workers:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `dask`: how many worker pods. Default 1.'
                              dashboard:
                                description: 'For `dask`: serve its dashboard, on loopback only, for `skerry ui` to link to.'
                                type: boolean
                              ranks:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `mpi`: how many ranks. Default 1.'
                              ranksPerPod:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'For `mpi`: how many ranks share a pod. Default 1.'
                              cache:
                                description: Adds a pod that runs a cache.
                                type: object
                                properties:
                                  inputs:
                                    description: 'Inputs to fill it from before the program starts: each file under the key
                                      `INPUT/PATH`.'
                                    type: array
                                    items:
                                      type: string
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                          image:
                            description: The container image. By default the group's, the block's or the chart's.
                            type: string
                          env:
                            description: Environment variables, added to the group's.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          resources:
                            description: 'Of each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Allowed pod settings. By default the group's.
                            type: object
                            properties:
                              nodeSelector:
                                description: Labels that the node must have.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              tolerations:
                                description: Taints that the node may have.
                                type: array
                                items:
                                  description: As in a pod's spec.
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
                                description: Secrets for the program.
                                type: array
                                items:
                                  x-kubernetes-preserve-unknown-fields: true
                              imagePullSecrets:
                                description: Secrets for pulling its image.
                                type: array
                                items:
                                  type: string
                              scratch:
                                description: Whether `scratch/` lies in the buffer, or each pod has its own on its node. By
                                  default as the chart says.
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
                            description: Queues that it writes.
                            type: array
                            items:
                              type: string
                          subscribes:
                            description: Queues that it reads.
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
                            description: 'How many links must hold: `all` (default), `any`, a number, or `active` (all that
                              were not skipped).'
                          when:
                            description: A condition. False skips the stage, or the instance if it reads this stage's `item`
                              or `index`.
                            x-kubernetes-preserve-unknown-fields: true
                          forEach:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'A list, or an expression that gives one: an instance for each element.'
                          as:
                            description: A further name for `item`, which nested instances can still see.
                            type: string
                          maxParallel:
                            x-kubernetes-preserve-unknown-fields: true
                            description: How many instances run at once.
                          pool:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'For a `python` stage with many short items: keep this many warm pods, which run
                              one item after another.'
                          minSucceeded:
                            x-kubernetes-preserve-unknown-fields: true
                            description: Drop instances that fail, as long as this many can succeed.
                          loop:
                            description: Repeats a group.
                            type: object
                            properties:
                              until:
                                description: A condition, tested after each iteration.
                                x-kubernetes-preserve-unknown-fields: true
                              while:
                                description: A condition, tested before each iteration.
                                x-kubernetes-preserve-unknown-fields: true
                              maxIterations:
                                x-kubernetes-preserve-unknown-fields: true
                                description: 'With no test, exactly how many iterations run. With one, the limit: by default
                                  100.'
                              onLimit:
                                description: What reaching the limit with the test unmet means.
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            x-kubernetes-preserve-unknown-fields: true
                            description: 'How long an attempt, or a group, may run: `90s`, `2h`.'
                          supervision:
                            description: How failures are answered.
                            type: object
                            properties:
                              strategy:
                                description: '`allForOne` restarts a group''s running stages together.'
                                type: string
                              maxRestarts:
                                description: For each instance, within the window. One more escalates.
                                type: integer
                              within:
                                description: The window.
                                type: string
                              backoff:
                                description: The wait before a restart. It doubles each time, up to 10 minutes.
                                type: string
                              rules:
                                description: The first match decides, nearest first.
                                type: array
                                items:
                                  description: What to do about one kind of failure. All that it lists must match.
                                  type: object
                                  properties:
                                    causes:
                                      description: '`Lost` and `Preempted` match only where they are named.'
                                      type: array
                                      items:
                                        type: string
                                    exitCodes:
                                      description: The program's exit codes.
                                      type: array
                                      items:
                                        type: integer
                                    exceptions:
                                      description: Names of a Python exception's class, or of a base class.
                                      type: array
                                      items:
                                        type: string
                                    action:
                                      description: Publish what there is, try again, drop the instance, or hand the failure
                                        up.
                                      type: string
                                    memoryFactor:
                                      description: 'With `restart`: multiplies the memory, only after running out of it.'
                                      type: number
                                  x-kubernetes-preserve-unknown-fields: true
                              beforeRestart:
                                description: A command run in the failed attempt's island, before a restart.
                                type: array
                                items:
                                  type: string
                              afterRestart:
                                description: A command run in the fresh island, before the program starts again.
                                type: array
                                items:
                                  type: string
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: Unique in the block, groups included.
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    use:
                      description: The name of a template.
                      type: string
                    with:
                      description: Keyword arguments of the function, or parameters of the template.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    engine:
                      description: By default, one process.
                      type: object
                      properties:
                        kind:
                          description: One process, a Dask cluster, an MPI job, or a flow of `skerry.flow`.
                          type: string
                        workers:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `dask`: how many worker pods. Default 1.'
                        dashboard:
                          description: 'For `dask`: serve its dashboard, on loopback only, for `skerry ui` to link to.'
                          type: boolean
                        ranks:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `mpi`: how many ranks. Default 1.'
                        ranksPerPod:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'For `mpi`: how many ranks share a pod. Default 1.'
                        cache:
                          description: Adds a pod that runs a cache.
                          type: object
                          properties:
                            inputs:
                              description: 'Inputs to fill it from before the program starts: each file under the key `INPUT/PATH`.'
                              type: array
                              items:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    image:
                      description: The container image. By default the group's, the block's or the chart's.
                      type: string
                    env:
                      description: Environment variables, added to the group's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: 'Of each pod: `cpu`, `memory`, and extended resources such as `nvidia.com/gpu`.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Allowed pod settings. By default the group's.
                      type: object
                      properties:
                        nodeSelector:
                          description: Labels that the node must have.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        tolerations:
                          description: Taints that the node may have.
                          type: array
                          items:
                            description: As in a pod's spec.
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
                          description: Secrets for the program.
                          type: array
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                        imagePullSecrets:
                          description: Secrets for pulling its image.
                          type: array
                          items:
                            type: string
                        scratch:
                          description: Whether `scratch/` lies in the buffer, or each pod has its own on its node. By default
                            as the chart says.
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
                      description: Queues that it writes.
                      type: array
                      items:
                        type: string
                    subscribes:
                      description: Queues that it reads.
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
                      description: 'How many links must hold: `all` (default), `any`, a number, or `active` (all that were
                        not skipped).'
                    when:
                      description: A condition. False skips the stage, or the instance if it reads this stage's `item` or
                        `index`.
                      x-kubernetes-preserve-unknown-fields: true
                    forEach:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'A list, or an expression that gives one: an instance for each element.'
                    as:
                      description: A further name for `item`, which nested instances can still see.
                      type: string
                    maxParallel:
                      x-kubernetes-preserve-unknown-fields: true
                      description: How many instances run at once.
                    pool:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'For a `python` stage with many short items: keep this many warm pods, which run one item
                        after another.'
                    minSucceeded:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Drop instances that fail, as long as this many can succeed.
                    loop:
                      description: Repeats a group.
                      type: object
                      properties:
                        until:
                          description: A condition, tested after each iteration.
                          x-kubernetes-preserve-unknown-fields: true
                        while:
                          description: A condition, tested before each iteration.
                          x-kubernetes-preserve-unknown-fields: true
                        maxIterations:
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'With no test, exactly how many iterations run. With one, the limit: by default 100.'
                        onLimit:
                          description: What reaching the limit with the test unmet means.
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'How long an attempt, or a group, may run: `90s`, `2h`.'
                    supervision:
                      description: How failures are answered.
                      type: object
                      properties:
                        strategy:
                          description: '`allForOne` restarts a group''s running stages together.'
                          type: string
                        maxRestarts:
                          description: For each instance, within the window. One more escalates.
                          type: integer
                        within:
                          description: The window.
                          type: string
                        backoff:
                          description: The wait before a restart. It doubles each time, up to 10 minutes.
                          type: string
                        rules:
                          description: The first match decides, nearest first.
                          type: array
                          items:
                            description: What to do about one kind of failure. All that it lists must match.
                            type: object
                            properties:
                              causes:
                                description: '`Lost` and `Preempted` match only where they are named.'
                                type: array
                                items:
                                  type: string
                              exitCodes:
                                description: The program's exit codes.
                                type: array
                                items:
                                  type: integer
                              exceptions:
                                description: Names of a Python exception's class, or of a base class.
                                type: array
                                items:
                                  type: string
                              action:
                                description: Publish what there is, try again, drop the instance, or hand the failure up.
                                type: string
                              memoryFactor:
                                description: 'With `restart`: multiplies the memory, only after running out of it.'
                                type: number
                            x-kubernetes-preserve-unknown-fields: true
                        beforeRestart:
                          description: A command run in the failed attempt's island, before a restart.
                          type: array
                          items:
                            type: string
                        afterRestart:
                          description: A command run in the fresh island, before the program starts again.
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Unique in the block, groups included.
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
                description: How failures are answered, where a stage or group does not say.
                type: object
                properties:
                  strategy:
                    description: '`allForOne` restarts a group''s running stages together.'
                    type: string
                  maxRestarts:
                    description: For each instance, within the window. One more escalates.
                    type: integer
                  within:
                    description: The window.
                    type: string
                  backoff:
                    description: The wait before a restart. It doubles each time, up to 10 minutes.
                    type: string
                  rules:
                    description: The first match decides, nearest first.
                    type: array
                    items:
                      description: What to do about one kind of failure. All that it lists must match.
                      type: object
                      properties:
                        causes:
                          description: '`Lost` and `Preempted` match only where they are named.'
                          type: array
                          items:
                            type: string
                        exitCodes:
                          description: The program's exit codes.
                          type: array
                          items:
                            type: integer
                        exceptions:
                          description: Names of a Python exception's class, or of a base class.
                          type: array
                          items:
                            type: string
                        action:
                          description: Publish what there is, try again, drop the instance, or hand the failure up.
                          type: string
                        memoryFactor:
                          description: 'With `restart`: multiplies the memory, only after running out of it.'
                          type: number
                      x-kubernetes-preserve-unknown-fields: true
                  beforeRestart:
                    description: A command run in the failed attempt's island, before a restart.
                    type: array
                    items:
                      type: string
                  afterRestart:
                    description: A command run in the fresh island, before the program starts again.
                    type: array
                    items:
                      type: string
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                description: Stops the run.
                type: boolean
              finish:
                description: 'Ends a real-time run gracefully: its running stages get SIGTERM, and what they wrote is published.'
                type: boolean
              rerun:
                description: Asks for another run.
                type: object
                properties:
                  run:
                    description: One more than the run in the status.
                    type: integer
                  failed:
                    description: Keep every success, even if its program has changed.
                    type: boolean
                  from:
                    description: Run this stage and all that follow it again.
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
