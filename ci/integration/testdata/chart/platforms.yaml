hostNetwork: true
priorityClassName: system-cluster-critical
aks: {disableEnforcer: true}
openshift: {agentNamespaces: [team1]}
networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}
identity: {createServiceAccounts: true}
