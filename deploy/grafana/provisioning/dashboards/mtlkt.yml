apiVersion: 1
providers:
  - name: mtlkt
    type: file
    options: {path: /etc/grafana/dashboards}
