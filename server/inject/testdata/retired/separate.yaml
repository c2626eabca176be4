metadata:
  annotations:
    kagenti.io/injection-status: '{"version":1,"sidecars":["spiffe-helper","kagenti-client-registration","proxy-init","envoy-proxy"],"workload":"Pod/weather","revision":"aa0a23d9f56f"}'
    kubectl.kubernetes.io/default-container: app
  labels:
    kagenti.io/client-registration-inject: "true"
    kagenti.io/type: agent
  name: weather
spec:
  containers:
  - image: app
    name: app
  initContainers:
  - command:
    - /spiffe-helper
    - -config=/etc/spiffe-helper/helper.conf
    - run
    image: ghcr.io/kagenti/kagenti-extensions/spiffe-helper:v0.4.0-alpha.13
    imagePullPolicy: IfNotPresent
    name: spiffe-helper
    resources:
      limits:
        cpu: 100m
        memory: 128Mi
      requests:
        cpu: 50m
        memory: 64Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      runAsGroup: 1337
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    volumeMounts:
    - mountPath: /etc/spiffe-helper
      name: spiffe-helper-config
    - mountPath: /spiffe-workload-api
      name: spire-agent-socket
      readOnly: true
    - mountPath: /opt
      name: svid-output
    - mountPath: /shared
      name: shared-data
  - command:
    - sh
    - -c
    - |
      #!/bin/sh
      # Registers the Keycloak client once, then idles. Children run in the
      # background because a shell handles SIGTERM only while it waits.
      trap 'exit 0' TERM INT
      run() { "$@" & wait $!; }
      if [ "$SPIRE_ENABLED" = true ]; then
        echo "waiting for $SVID_FILE"
        until [ -s "$SVID_FILE" ] && run python -c '
      import base64, json, os
      claims = open(os.environ["SVID_FILE"]).read().split(".")[1]
      subject = json.loads(base64.urlsafe_b64decode(claims + "=" * (-len(claims) % 4)))["sub"]
      with open(os.environ["CLIENT_ID_FILE"], "w") as out: out.write(subject)
      '; do run sleep 1; done
      else
        printf %s "$CLIENT_NAME" >"$CLIENT_ID_FILE" || exit 1
      fi
      until run python client_registration.py; do
        echo "registration failed; retrying"
        run sleep 2
      done
      : >"$REGISTERED_FILE"
      while :; do run sleep 3600; done
    env:
    - name: SPIRE_ENABLED
      value: "true"
    - name: CLIENT_NAME
      value: team1/weather
    - name: SECRET_FILE_PATH
      value: /shared/client-secret.txt
    - name: KEYCLOAK_REALM
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_REALM
          name: authbridge-config
    - name: KEYCLOAK_URL
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_URL
          name: authbridge-config
          optional: true
    - name: PLATFORM_CLIENT_IDS
      valueFrom:
        configMapKeyRef:
          key: PLATFORM_CLIENT_IDS
          name: authbridge-config
          optional: true
    - name: CLIENT_AUTH_TYPE
      valueFrom:
        configMapKeyRef:
          key: CLIENT_AUTH_TYPE
          name: authbridge-config
          optional: true
    - name: SPIFFE_IDP_ALIAS
      valueFrom:
        configMapKeyRef:
          key: SPIFFE_IDP_ALIAS
          name: authbridge-config
          optional: true
    - name: KEYCLOAK_ADMIN_USERNAME
      valueFrom:
        secretKeyRef:
          key: KEYCLOAK_ADMIN_USERNAME
          name: keycloak-admin-secret
    - name: KEYCLOAK_ADMIN_PASSWORD
      valueFrom:
        secretKeyRef:
          key: KEYCLOAK_ADMIN_PASSWORD
          name: keycloak-admin-secret
    - name: SVID_FILE
      value: /opt/jwt_svid.token
    - name: CLIENT_ID_FILE
      value: /shared/client-id.txt
    - name: REGISTERED_FILE
      value: /tmp/kagenti-client-registered
    image: ghcr.io/kagenti/kagenti-extensions/client-registration:v0.4.0-alpha.13
    imagePullPolicy: IfNotPresent
    name: kagenti-client-registration
    resources:
      limits:
        cpu: 100m
        memory: 128Mi
      requests:
        cpu: 50m
        memory: 64Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      runAsGroup: 1337
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    startupProbe:
      exec:
        command:
        - sh
        - -c
        - test -e /tmp/kagenti-client-registered
      failureThreshold: 600
      periodSeconds: 1
      timeoutSeconds: 5
    volumeMounts:
    - mountPath: /shared
      name: shared-data
    - mountPath: /opt
      name: svid-output
  - env:
    - name: PROXY_PORT
      value: "15123"
    - name: INBOUND_PROXY_PORT
      value: "15124"
    - name: PROXY_UID
      value: "1337"
    - name: OUTBOUND_PORTS_EXCLUDE
      value: "8080"
    - name: POD_IP
      valueFrom:
        fieldRef:
          fieldPath: status.podIP
    image: ghcr.io/kagenti/kagenti-extensions/proxy-init:v0.4.0-alpha.13
    imagePullPolicy: IfNotPresent
    name: proxy-init
    resources:
      limits:
        cpu: 200m
        memory: 32Mi
      requests:
        cpu: 10m
        memory: 10Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        add:
        - NET_ADMIN
        - NET_RAW
        drop:
        - ALL
      runAsGroup: 0
      runAsNonRoot: false
      runAsUser: 0
      seccompProfile:
        type: RuntimeDefault
  - env:
    - name: ISSUER
      valueFrom:
        configMapKeyRef:
          key: ISSUER
          name: authbridge-config
    - name: KEYCLOAK_URL
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_URL
          name: authbridge-config
          optional: true
    - name: KEYCLOAK_REALM
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_REALM
          name: authbridge-config
          optional: true
    - name: TOKEN_URL
      valueFrom:
        configMapKeyRef:
          key: TOKEN_URL
          name: authbridge-config
          optional: true
    - name: TARGET_AUDIENCE
      valueFrom:
        configMapKeyRef:
          key: TARGET_AUDIENCE
          name: authbridge-config
          optional: true
    - name: TARGET_SCOPES
      valueFrom:
        configMapKeyRef:
          key: TARGET_SCOPES
          name: authbridge-config
          optional: true
    - name: DEFAULT_OUTBOUND_POLICY
      valueFrom:
        configMapKeyRef:
          key: DEFAULT_OUTBOUND_POLICY
          name: authbridge-config
          optional: true
    - name: EXPECTED_AUDIENCE
      valueFrom:
        configMapKeyRef:
          key: EXPECTED_AUDIENCE
          name: authbridge-config
          optional: true
    - name: CLIENT_ID_FILE
      value: /shared/client-id.txt
    - name: CLIENT_SECRET_FILE
      value: /shared/client-secret.txt
    - name: ROUTES_CONFIG_PATH
      value: /etc/authproxy/routes.yaml
    image: ghcr.io/kagenti/kagenti-extensions/envoy-with-processor:v0.4.0-alpha.13
    imagePullPolicy: IfNotPresent
    name: envoy-proxy
    ports:
    - containerPort: 15123
      name: envoy-outbound
      protocol: TCP
    - containerPort: 15124
      name: envoy-inbound
      protocol: TCP
    - containerPort: 9901
      name: envoy-admin
      protocol: TCP
    - containerPort: 9090
      name: ext-proc
      protocol: TCP
    resources:
      limits:
        cpu: 200m
        memory: 256Mi
      requests:
        cpu: 50m
        memory: 64Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      runAsGroup: 1337
      runAsNonRoot: true
      runAsUser: 1337
      seccompProfile:
        type: RuntimeDefault
    startupProbe:
      exec:
        command:
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/15123 4<>/dev/tcp/127.0.0.1/9090
      failureThreshold: 180
      periodSeconds: 1
      timeoutSeconds: 5
    volumeMounts:
    - mountPath: /etc/envoy
      name: envoy-config
      readOnly: true
    - mountPath: /etc/authproxy
      name: authproxy-routes
      readOnly: true
    - mountPath: /shared
      name: shared-data
      readOnly: true
    - mountPath: /opt
      name: svid-output
      readOnly: true
  serviceAccountName: weather
  volumes:
  - emptyDir: {}
    name: shared-data
  - emptyDir: {}
    name: svid-output
  - csi:
      driver: csi.spiffe.io
      readOnly: true
    name: spire-agent-socket
  - configMap:
      name: spiffe-helper-config
    name: spiffe-helper-config
  - configMap:
      name: envoy-config
    name: envoy-config
  - configMap:
      name: authproxy-routes
      optional: true
    name: authproxy-routes
