featureGates: {envoyProxy: true}
defaults: {profile: classic}
