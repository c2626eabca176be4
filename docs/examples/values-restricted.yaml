# Chart values for agent namespaces that enforce Pod Security restricted.
defaults:
  proxy:
    # The proxy takes over the app's port, which needs no privileges.
    # Each app must listen on the address in its HOST and PORT variables.
    capture: port
