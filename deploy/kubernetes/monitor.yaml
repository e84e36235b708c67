apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: mtlkt
spec:
  jobLabel: mtlkt-job
  selector:
    matchExpressions:
      - {key: mtlkt-job, operator: Exists}
  endpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: {name: mtlkt-tokens, key: metrics-token}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance, action: replace}
