apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mtlkt-trainer
spec:
  serviceName: mtlkt-trainer
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: trainer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: trainer}
    spec:
      containers:
        - name: mtlkt
          args: [train]
          env:
            - {name: MTLKT_EVERY, value: 1h}
            - {name: MTLKT_METRICS_PORT, value: "8000"}
            - {name: OMP_NUM_THREADS, value: "2"} # Or torch starts one for each core of the node.
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {cpu: "2", memory: 6Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mtlkt-trainer
  labels: {mtlkt-job: mtlkt-trainer}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: trainer}
  ports:
    - {name: http, port: 8000, targetPort: http}
