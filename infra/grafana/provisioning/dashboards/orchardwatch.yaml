apiVersion: 1
providers:
  - name: Orchardwatch
    folder: Orchardwatch
    type: file
    options:
      path: /etc/grafana/dashboards
