store: 0007
region: south
track: canary
