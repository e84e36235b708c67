# Write deploy/.env first, as docs/operations.md says. Then: docker compose -f deploy/compose.yaml up --build
name: mtlkt

x-mtlkt: &mtlkt
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  logging: &logging {driver: local}

x-member: &member
  <<: *mtlkt
  configs: [{source: tokens, target: /etc/mtlkt/tokens.toml}]
  depends_on:
    kafka: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
    interval: 10s
    start_period: 10m

x-environment: &environment
  MTLKT_KAFKA: kafka:19092
  MTLKT_TOKENS: /etc/mtlkt/tokens.toml

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    stop_grace_period: 30s
    logging: *logging
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 30s
      start_period: 2m

  worker-1:
    <<: *member
    command: [serve]
    environment:
      <<: *environment
      MTLKT_ADVERTISE: http://worker-1:8000
    hostname: worker-1 # With the folder and the address, it is what a restarted worker is known by.
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["worker-1:/data", "models:/models"]

  worker-2:
    <<: *member
    command: [serve]
    environment:
      <<: *environment
      MTLKT_ADVERTISE: http://worker-2:8000
    hostname: worker-2
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["worker-2:/data", "models:/models"]

  trainer:
    <<: *member
    command: [train]
    environment:
      <<: *environment
      MTLKT_EVERY: 1h
      MTLKT_METRICS_PORT: 8000
      OMP_NUM_THREADS: 2
    volumes: ["trainer:/data", "models:/models"]

  school:
    <<: *mtlkt
    profiles: [school]
    entrypoint: [python, /school.py]
    command: ["http://worker-1:8000", "http://worker-2:8000"]
    environment:
      MTLKT_TOKEN: ${PLATFORM_TOKEN:?write deploy/.env first}
    volumes: ["./local/school.py:/school.py:ro"]
    depends_on:
      worker-1: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    configs: [{source: metrics-token, target: /run/secrets/metrics-token}]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    logging: *logging
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?write deploy/.env first}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/mtlkt.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

configs:
  metrics-token:
    content: ${METRICS_TOKEN:?write deploy/.env first}
  tokens:
    content: |
      [admin]
      secret = "${ADMIN_TOKEN:?write deploy/.env first}"
      scopes = ["admin"]

      [platform]
      secret = "${PLATFORM_TOKEN:?write deploy/.env first}"
      scopes = ["write", "read"]

      [prometheus]
      secret = "${METRICS_TOKEN:?write deploy/.env first}"
      scopes = ["metrics"]

volumes:
  kafka:
  worker-1:
  worker-2:
  trainer:
  models:
  prometheus:
  grafana:
