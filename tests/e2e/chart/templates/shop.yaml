apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  CATALOG_HOST: {{ .Values.catalogHost }}
---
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
      annotations:
        checksum/config: {{ .Values.catalogHost | sha256sum }}
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: await-catalog
          image: {{ .Values.image }}
          command: [sh, -c, 'until nc catalog 80 </dev/null; do sleep 1; done 2>/dev/null']
      containers:
        - name: web
          image: {{ .Values.image }}
          command: [sh, -c, 'wget -q -O /dev/null http://$CATALOG_HOST/hostname && exec httpd -f -v -p 8080 -h /etc']
          envFrom:
            - configMapRef: {name: web}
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
          image: {{ .Values.image }}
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
