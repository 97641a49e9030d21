# InfluxQL with a read-only login, which InfluxDB 1.6, 1.8 and 2.x all take.
# Grafana fills in the variables from its own environment.
apiVersion: 1
datasources:
  - name: Orchardwatch
    uid: orchardwatch
    type: influxdb
    access: proxy
    isDefault: true
    url: $ORCHARD_INFLUX_URL
    user: $ORCHARD_INFLUX_USERNAME
    jsonData:
      dbName: $ORCHARD_INFLUX_DATABASE
      httpMode: POST # A query that names hundreds of nodes is too long for a URL.
      timeInterval: 10m
    secureJsonData:
      password: $ORCHARD_INFLUX_PASSWORD
