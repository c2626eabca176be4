certManager: {enabled: true}
