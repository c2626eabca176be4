{{- /* Code generated from crds/agent.kagenti.dev_agentruntimes.yaml by make generate. DO NOT EDIT. */}}
{{- if include "kagenti-webhook.rendersCRD" . }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentruntimes.agent.kagenti.dev
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
  annotations:
    # Deleting the CRD would delete every AgentRuntime.
    {{- include "kagenti-webhook.keepAnnotations" . | nindent 4 }}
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
                description: Spec says who may call a workload, and what it calls.
                minProperties: 1
                nullable: true
                properties:
                  inbound:
                    description: Inbound says who may call the workload. Each field
                      replaces the one under the chart's defaults.auth.
                    minProperties: 1
                    nullable: true
                    properties:
                      allow:
                        description: Allow lets in a caller that matches any rule.
                          An empty list admits nobody.
                        items:
                          description: Rule matches a token that fits every field
                            that the rule has.
                          minProperties: 1
                          properties:
                            claims:
                              description: Claims maps a claim, such as realm_access.roles,
                                to a list of texts of which the token must have one.
                              nullable: true
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            clients:
                              description: Clients has the token's azp claim, or else
                                its client_id.
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            scopes:
                              description: Scopes must all be among the token's.
                              items:
                                minLength: 1
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            serviceAccounts:
                              description: ServiceAccounts has the token's ServiceAccount,
                                as NAMESPACE/NAME or NAMESPACE/*.
                              items:
                                pattern: ^[a-z0-9-]+/([a-z0-9.-]+|\*)$
                                type: string
                              minItems: 1
                              nullable: true
                              type: array
                            subjects:
                              description: Subjects has the token's sub claim.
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
                        description: Audiences are accepted in a token, beside the
                          workload's own.
                        items:
                          minLength: 1
                          type: string
                        nullable: true
                        type: array
                      corsPreflight:
                        description: CORSPreflight lets a browser's preflight get
                          the app's status and CORS headers without a token.
                        nullable: true
                        type: boolean
                      openPaths:
                        description: OpenPaths need no token for GET and HEAD. An
                          empty list opens none.
                        items:
                          pattern: ^/
                          type: string
                        nullable: true
                        type: array
                      preserveHost:
                        description: PreserveHost gives the app the caller's Host
                          header, in place of a loopback address.
                        nullable: true
                        type: boolean
                      publicURL:
                        description: PublicURL is where MCP clients reach the workload.
                          It is an audience, and the resource in the proxy's OAuth
                          metadata.
                        nullable: true
                        pattern: ^https?://
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  outbound:
                    description: Outbound lists the hosts for whose calls the proxy
                      gets a token. The first route that matches wins.
                    items:
                      description: Route says which token a host gets.
                      properties:
                        action:
                          description: Action is exchange, which is the default, or
                            passthrough, which sends the app's token as it is.
                          enum:
                          - exchange
                          - passthrough
                          type: string
                        audiences:
                          description: Audiences are asked for in the token. With
                            the cluster as the issuer, a route has exactly one.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                        destination:
                          description: Destination has exactly one of its fields.
                          minProperties: 1
                          properties:
                            host:
                              description: Host has no scheme or port, and * in it
                                stands for anything but a dot. A Service matches by
                                each of its names.
                              pattern: ^[A-Za-z0-9*._-]+$
                              type: string
                            hostRegex:
                              description: HostRegex must match the whole of the host's
                                name, in RE2 syntax.
                              minLength: 1
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        scopes:
                          description: Scopes are asked for in the token.
                          items:
                            minLength: 1
                            type: string
                          minItems: 1
                          nullable: true
                          type: array
                        tls:
                          description: TLS makes the proxy call https:// when the
                            app calls http://.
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
                description: Identity describes the workload's identity.
                properties:
                  allowedAudiences:
                    description: AllowedAudiences are accepted in a token, as those
                      of auth.inbound.audiences are.
                    items:
                      type: string
                    type: array
                  spiffe:
                    description: SPIFFE informs the app; SPIRE decides what it issues.
                    properties:
                      trustDomain:
                        description: TrustDomain becomes SPIFFE_TRUST_DOMAIN on the
                          app's containers.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              targetRef:
                description: TargetRef selects a workload by API group, kind and name.
                properties:
                  apiVersion:
                    description: APIVersion is, for example, apps/v1. Only its group
                      is compared.
                    minLength: 1
                    type: string
                  kind:
                    minLength: 1
                    type: string
                  name:
                    minLength: 1
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
                x-kubernetes-preserve-unknown-fields: true
              trace:
                description: Trace becomes the standard OTEL_* variables on the app's
                  containers.
                properties:
                  endpoint:
                    description: Endpoint is the address of the OTLP collector.
                    type: string
                  protocol:
                    description: Protocol is the OTLP transport; http means http/protobuf.
                    enum:
                    - grpc
                    - http
                    type: string
                  sampling:
                    description: Sampling sets how many traces are kept.
                    properties:
                      rate:
                        description: Rate is the share of new traces to keep.
                        maximum: 1
                        minimum: 0
                        type: number
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              type:
                description: Type is what kagenti-operator writes into the workload's
                  kagenti.io/type label.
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
{{- end }}
