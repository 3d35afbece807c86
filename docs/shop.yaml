# The application of the manual's examples. web needs catalog, and exits if it cannot reach it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: await-catalog
          image: busybox:1.36
          command: [sh, -c, 'until nc catalog 80 </dev/null; do sleep 1; done 2>/dev/null']
      containers:
        - name: web
          image: busybox:1.36
          command: [sh, -c, 'wget -q -O /dev/null http://$CATALOG_HOST/hostname && exec httpd -f -v -p 8080 -h /etc']
          env:
            - {name: CATALOG_HOST, value: catalog}
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: catalog}
spec:
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: catalog
          image: busybox:1.36
          command: [httpd, -f, -v, -p, "8080", -h, /etc]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
---
apiVersion: v1
kind: Service
metadata: {name: catalog}
spec:
  selector: {app: catalog}
  ports:
    - {port: 80, targetPort: 8080}
