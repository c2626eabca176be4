replicaCount: 0
webhook: {url: "https://127.0.0.1:9443"}
