metrics: {secure: true, serviceMonitor: {enabled: true}, prometheusRule: {enabled: true, labels: {release: prometheus}}}
