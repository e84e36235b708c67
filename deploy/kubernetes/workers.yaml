apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mtlkt
spec:
  serviceName: mtlkt-workers
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: worker}
      containers:
        - name: mtlkt
          args: [serve]
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: MTLKT_ADVERTISE
              value: http://$(POD).mtlkt-workers:8000
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 3Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# For platforms and teachers: any worker that is ready.
apiVersion: v1
kind: Service
metadata:
  name: mtlkt
spec:
  selector: {app.kubernetes.io/component: worker}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# For the other workers and Prometheus: each worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: mtlkt-workers
  labels: {mtlkt-job: mtlkt}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/component: worker}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mtlkt
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
