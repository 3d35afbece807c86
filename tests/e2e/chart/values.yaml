image: busybox:1.36
catalogHost: catalog
