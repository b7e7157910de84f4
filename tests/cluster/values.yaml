excludeNamespaces: [solo-*] # where tests install a controller of their own
tasks:
  imagePullTimeout: 20 # short enough for a test to wait out
