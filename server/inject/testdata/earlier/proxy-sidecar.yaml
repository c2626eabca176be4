metadata:
  annotations:
    kagenti.io/authbridge-config: '{"mode":"proxy-sidecar","listener":{"reverse_proxy_addr":":15124","reverse_proxy_backend":"http://127.0.0.1:8000","forward_proxy_addr":"127.0.0.1:15123","transparent_proxy_addr":"127.0.0.1:0"},"stats":{"address":"127.0.0.1:0"},"session":{"enabled":false},"pipeline":{"inbound":{"plugins":[{"name":"jwt-validation","config":{"issuer":"https://issuer.example/realms/agents","jwks_url":"https://issuer.example/realms/agents/protocol/openid-connect/certs","audience":"team1/weather","bypass_paths":["/.well-known/*","/healthz","/readyz","/livez"]}}]}}}'
    kagenti.io/injection-status: '{"version":1,"profile":"proxy-sidecar","sidecars":["proxy-init","authbridge-proxy"],"workload":"Pod/weather","revision":"a117c821b0e9"}'
    kubectl.kubernetes.io/default-container: app
  labels:
    kagenti.io/type: agent
  name: weather
spec:
  containers:
  - image: app
    name: app
    ports:
    - containerPort: 8000
      name: http
  initContainers:
  - command:
    - sh
    - -c
    - |
      set -eu
      IFS=,
      rule() {
        "$command" -w "$@"
      }
      new_chain() {
        rule -t "$1" -N "$2" 2>/dev/null || rule -t "$1" -F "$2"
      }
      redirect() {
        new_chain nat KAGENTI_PROXY
        rule -t nat -A KAGENTI_PROXY -p tcp --dport "$KAGENTI_APP_PORT" -m addrtype --dst-type LOCAL \
          -j DNAT --to-destination ":$INBOUND_PROXY_PORT"
        rule -t nat -A PREROUTING -j KAGENTI_PROXY
        rule -t nat -I PREROUTING -s "$probe_source" -j KAGENTI_PROXY
        rule -t nat -I OUTPUT -m mark --mark 0x539/0xfff -j KAGENTI_PROXY
        rule -t nat -I OUTPUT -s "$sidecar_source" -j KAGENTI_PROXY
      }
      allow() {
        rule -A KAGENTI_INBOUND "$@" -j RETURN
      }
      close_ports() {
        new_chain filter KAGENTI_INBOUND
        allow -m conntrack --ctstate ESTABLISHED,RELATED
        allow -p "$icmp"
        for port in $INBOUND_PROXY_PORT $OPEN_PORTS; do
          allow -p tcp --dport "$port"
        done
        for port in ${EXCLUDED_PORTS-}; do
          allow -p tcp --dport "$port"
          allow -p udp --dport "$port"
        done
        allow -p tcp --dport 15006 -m conntrack --ctstate DNAT
        allow -i lo ! -s "$sidecar_source" -m mark ! --mark 0x539/0xfff -m mark ! --mark 0x111/0xfff
        rule -A KAGENTI_INBOUND -j DROP
        rule -I INPUT -j KAGENTI_INBOUND
      }
      protect() {
        if rule -C INPUT -j KAGENTI_INBOUND 2>/dev/null; then
          return
        fi
        if [ -n "${KAGENTI_APP_PORT-}" ] && [ "$routable" = true ]; then
          redirect
        fi
        close_ports
      }
      command=${IPTABLES_CMD:-iptables}
      if [ -z "${IPTABLES_CMD-}" ] && ! rule -t nat -S >/dev/null 2>&1; then
        command=iptables-legacy
      fi
      routable=true icmp=icmp probe_source=169.254.7.127 sidecar_source=127.0.0.6
      protect
      has_ipv6=false routable=false
      if [ -e /proc/net/if_inet6 ]; then
        while IFS=' ' read -r _ _ _ scope _ device; do
          [ "$device" = lo ] || has_ipv6=true
          [ "$scope" != 00 ] || routable=true
        done </proc/net/if_inet6
      fi
      if [ "$has_ipv6" = true ]; then
        command=${command%iptables*}ip6tables${command##*iptables}
        icmp=ipv6-icmp probe_source=fd16:9254:7127:1337:ffff:ffff:ffff:ffff sidecar_source=::6
        protect
      fi
      echo "port ${KAGENTI_APP_PORT:-none} goes to the proxy; TCP $OPEN_PORTS and the excluded ports (${EXCLUDED_PORTS:-none}) are open"
    env:
    - name: KAGENTI_APP_PORT
      value: "8000"
    - name: INBOUND_PROXY_PORT
      value: "15124"
    - name: OPEN_PORTS
      value: 9091,15008
    image: ghcr.io/rossoctl/cortex/proxy-init:v0.6.0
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
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kagenti-no-token
      readOnly: true
  - args:
    - --config
    - /etc/authbridge/config.yaml
    image: ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0
    imagePullPolicy: IfNotPresent
    livenessProbe:
      httpGet:
        path: /healthz
        port: 9091
      timeoutSeconds: 5
    name: authbridge-proxy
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
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    startupProbe:
      failureThreshold: 300
      httpGet:
        path: /readyz
        port: 9091
      periodSeconds: 1
      timeoutSeconds: 5
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /etc/authbridge
      name: kagenti-authbridge-config
      readOnly: true
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kagenti-no-token
      readOnly: true
  serviceAccountName: weather
  volumes:
  - downwardAPI:
      items:
      - fieldRef:
          fieldPath: metadata.annotations['kagenti.io/authbridge-config']
        path: config.yaml
    name: kagenti-authbridge-config
  - emptyDir: {}
    name: kagenti-no-token
