---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentruntimes.agent.kagenti.dev
spec:
  group: agent.kagenti.dev
  names:
    kind: AgentRuntime
    listKind: AgentRuntimeList
    plural: agentruntimes
    shortNames:
    - art
    - agentrt
    singular: agentruntime
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.targetRef.name
      name: Target
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AgentRuntime configures the Pods of one workload in its namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AgentRuntimeSpec names a workload and the settings for its
              Pods.
            properties:
              auth:
                description: |-
                  The workload's callers and calls.

                  An unknown key or a null here makes the webhook refuse the workload's new Pods. Running Pods keep their settings
                  until they are replaced.
                minProperties: 1
                nullable: true
                properties:
                  inbound:
                    description: |-
                      Each field here replaces its namesake in the chart's `defaults.auth`.

                      The fields say who may call the workload. Lists are replaced too, and not merged.
                    minProperties: 1
                    nullable: true
                    properties:
                      allow:
                        description: |-
                          A caller must match every field of one rule. `[]` admits nobody.

                          Comparisons are exact and case-sensitive. A caller with a valid token that matches no rule gets 403.
                        items:
                          description: Rule matches a token that fits every field
                            that the rule has.
                          minProperties: 1
                          properties:
                            claims:
                              description: |-
                                Each claim, such as `realm_access.roles`, must have one of its listed values.

                                A claim's name is a dotted path through the token's objects. A claim that is a list matches by any of its items.
                                Quote a boolean or a number. Use only claims that users cannot edit themselves.
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            clients:
                              description: |-
                                One must equal the token's `azp`, or else its `client_id`.

                                `client_id` counts only if the token has no `azp`.
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            scopes:
                              description: |-
                                All must be in the token's `scope`, or else its `scp`.

                                `scp` counts only if the token has no `scope`.
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            serviceAccounts:
                              description: |-
                                One must be the token's ServiceAccount, as `NAMESPACE/NAME` or `NAMESPACE/*`.

                                A user who is only named like a ServiceAccount does not match.
                              items:
                                pattern: ^[a-z0-9-]+/([a-z0-9.-]+|\*)$
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            subjects:
                              description: |-
                                One must equal the token's `sub`.

                                In Keycloak that is the user's ID, and not the name.
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        type: array
                      audiences:
                        description: Audiences to accept beside the workload's own.
                        items:
                          minLength: 1
                          type: string
                        nullable: true
                        type: array
                      corsPreflight:
                        description: |-
                          Let a browser's preflight through without a token.

                          The browser gets the app's status and CORS headers.
                        nullable: true
                        type: boolean
                      openPaths:
                        description: |-
                          Paths where GET and HEAD need no token. `[]` opens none.

                          `*` matches within one segment, and a final `/**` matches any depth.
                        items:
                          pattern: ^/
                          type: string
                        nullable: true
                        type: array
                      preserveHost:
                        description: |-
                          Give the app the caller's `Host` header.

                          Otherwise the app sees a loopback address there.
                        nullable: true
                        type: boolean
                      publicURL:
                        description: |-
                          The URL that MCP clients call. It is also an audience.

                          It turns on MCP login, and is the resource in the proxy's OAuth metadata.
                        nullable: true
                        pattern: ^https?://
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  outbound:
                    description: |-
                      The routes for the app's calls. The first match wins.

                      The proxy tries these before the namespace's routes and the chart's.
                    items:
                      description: Route says which token a host gets.
                      properties:
                        action:
                          description: '`exchange`, the default, replaces the app''s
                            token. `passthrough` keeps it.'
                          enum:
                          - exchange
                          - passthrough
                          type: string
                        audiences:
                          description: |-
                            The audiences to request.

                            With the cluster as the issuer, a route has exactly one.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                        destination:
                          description: |-
                            Set either `host` or `hostRegex`.

                            Both match the host that the app calls, in any letter case.
                          minProperties: 1
                          properties:
                            host:
                              description: |-
                                A hostname. `*` matches anything but a dot.

                                `**` also matches dots. Write no scheme or port. A Service matches by each of its names.
                              pattern: ^[A-Za-z0-9*._-]+$
                              type: string
                            hostRegex:
                              description: An RE2 expression for the whole hostname.
                              minLength: 1
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        scopes:
                          description: The scopes to request.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                        tls:
                          description: Call `https://` when the app calls `http://`.
                          nullable: true
                          type: boolean
                      required:
                      - destination
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    minItems: 1
                    nullable: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              identity:
                description: The workload's identity.
                properties:
                  allowedAudiences:
                    description: These are added to `auth.inbound.audiences`.
                    items:
                      type: string
                    type: array
                  spiffe:
                    description: |-
                      This only informs the app.

                      It does not change the identity that SPIRE issues.
                    properties:
                      trustDomain:
                        description: Sets `SPIFFE_TRUST_DOMAIN`.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetRef:
                description: |-
                  The workload, in the same namespace.

                  It may be any object in a Pod's chain of controllers. If several AgentRuntimes match, the one whose target is
                  nearest the top wins, and then the older one.
                properties:
                  apiVersion:
                    description: |-
                      Only its group is compared.

                      A Deployment's is `apps/v1`.
                    minLength: 1
                    type: string
                  kind:
                    description: The workload's kind.
                    minLength: 1
                    type: string
                  name:
                    description: The workload's name.
                    minLength: 1
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
              trace:
                description: |-
                  The app's OpenTelemetry variables. A container's own `env` wins.

                  A variable from `envFrom` or from the image does not win. These fields replace the chart's `defaults.trace`, and
                  any of them also sets `OTEL_SERVICE_NAME` to the workload's name.
                properties:
                  endpoint:
                    description: |-
                      Sets `OTEL_EXPORTER_OTLP_ENDPOINT`, the collector's URL.

                      Start it with a scheme such as `http://`.
                    type: string
                  protocol:
                    description: |-
                      Sets `OTEL_EXPORTER_OTLP_PROTOCOL`. Write `grpc` or `http`.

                      `http` becomes `http/protobuf`.
                    enum:
                    - grpc
                    - http
                    type: string
                  sampling:
                    description: Which traces are kept.
                    properties:
                      rate:
                        description: |-
                          The share to keep, from 0 to 1. Sets `OTEL_TRACES_SAMPLER_ARG` and `OTEL_TRACES_SAMPLER`.

                          The rate applies to new traces. The sampler is `parentbased_traceidratio`.
                        maximum: 1
                        minimum: 0
                        type: number
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              type:
                description: |-
                  The type is `agent` or `tool`. The webhook ignores it.

                  The platform's operator turns it into the label `kagenti.io/type`. Without the operator, set that label yourself.
                enum:
                - agent
                - tool
                type: string
            required:
            - targetRef
            - type
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: AgentRuntimeStatus belongs to kagenti-operator; the webhook
              never writes it.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
