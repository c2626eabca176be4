metrics: {secure: true, serviceMonitor: {enabled: true}, podMonitor: {enabled: true}, prometheusRule: {enabled: true, labels: {release: prometheus}}}
