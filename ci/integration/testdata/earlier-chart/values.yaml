leaderElection: {enabled: false}
