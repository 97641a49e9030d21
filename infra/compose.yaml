# Run ./setup.sh first. Only MQTT over TLS is open to the network; set WEB_ADDRESS in .env to
# open the page and Grafana too. Every service asks for a password, inside this network as well.
name: orchardwatch

x-lasting: &lasting
  restart: unless-stopped
  logging:
    driver: local

x-patience: &patience
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 90s

x-orchard: &orchard
  build:
    context: ..
    dockerfile: infra/Dockerfile
  user: ${ORCHARD_OWNER:?Run setup.sh first}
  volumes:
    - ./orchard:/orchard
    - ./backups:/backups

x-logins: &logins
  ORCHARD_KAFKA_PROTOCOL: SASL_PLAINTEXT
  ORCHARD_KAFKA_MECHANISM: PLAIN
  ORCHARD_KAFKA_USERNAME: orchard
  ORCHARD_KAFKA_PASSWORD: ${KAFKA_PASSWORD:?Run setup.sh first}
  ORCHARD_INFLUX_USERNAME: orchard
  ORCHARD_INFLUX_PASSWORD: ${INFLUX_PASSWORD:?Run setup.sh first}

services:
  server:
    <<: [*lasting, *orchard]
    environment:
      <<: *logins
      ORCHARD_WEB_PASSWORD: ${WEB_PASSWORD:?Run setup.sh first}
    ports:
      - ${WEB_ADDRESS:-127.0.0.1}:8000:8000
    depends_on:
      mosquitto: {condition: service_healthy}
      kafka: {condition: service_healthy}
      influxdb: {condition: service_healthy}
    healthcheck: &answers-health
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

  # More hands for cleaning: docker compose up --detach --scale ingest=3
  ingest:
    <<: [*lasting, *orchard]
    command: [ingest, --dir, /orchard, --port, "8000"]
    scale: 0
    environment: *logins
    depends_on:
      server: {condition: service_started}
    healthcheck: *answers-health

  server-login:
    <<: *orchard
    command: [enrol, --server, --dir, /orchard]

  mosquitto:
    <<: *lasting
    image: eclipse-mosquitto:2.0.22
    user: ${ORCHARD_OWNER:?Run setup.sh first}
    entrypoint: [sh, /etc/orchard/run.sh, /orchard]
    environment:
      SERVER_LISTENER: "1883"
    ports:
      - 8883:8883
    volumes:
      - ./mosquitto:/etc/orchard:ro
      - ./orchard/mqtt:/orchard/mqtt
    ulimits:
      nofile: 65536
    depends_on:
      server-login: {condition: service_completed_successfully}
    healthcheck:
      <<: *patience
      test: [CMD, nc, -z, 127.0.0.1, "1883"]

  kafka:
    <<: *lasting
    image: apache/kafka:4.1.0
    entrypoint:
      - sh
      - -ec
      - |
        /opt/kafka/bin/kafka-storage.sh format --ignore-formatted \
          --cluster-id b3JjaGFyZHdhdGNoLW1haQ --config /etc/orchard/server.properties
        exec /opt/kafka/bin/kafka-server-start.sh /etc/orchard/server.properties
    environment:
      KAFKA_PASSWORD: ${KAFKA_PASSWORD:?Run setup.sh first}
    volumes:
      - ./kafka:/etc/orchard:ro
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *patience
      timeout: 30s
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "127.0.0.1:9094"]

  influxdb:
    <<: *lasting
    image: influxdb:2.7.12
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUX_ADMIN_PASSWORD:?Run setup.sh first}
      DOCKER_INFLUXDB_INIT_ORG: orchard
      DOCKER_INFLUXDB_INIT_BUCKET: orchard
      INFLUX_PASSWORD: ${INFLUX_PASSWORD:?Run setup.sh first}
      INFLUX_READER_PASSWORD: ${INFLUX_READER_PASSWORD:?Run setup.sh first}
      INFLUXD_REPORTING_DISABLED: "true"
    volumes:
      - ./influxdb:/docker-entrypoint-initdb.d:ro
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
    healthcheck:
      <<: *patience
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]

  grafana:
    <<: *lasting
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Run setup.sh first}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/disease.json
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      ORCHARD_INFLUX_URL: http://influxdb:8086
      ORCHARD_INFLUX_DATABASE: orchard
      ORCHARD_INFLUX_USERNAME: grafana
      ORCHARD_INFLUX_PASSWORD: ${INFLUX_READER_PASSWORD:?Run setup.sh first}
    ports:
      - ${WEB_ADDRESS:-127.0.0.1}:3000:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      influxdb: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  influxdb:
  influxdb-config:
  grafana:
