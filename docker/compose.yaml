# docker compose -f docker/compose.yaml up --build
#
#   http://127.0.0.1:3000  Grafana        http://127.0.0.1:9090  Prometheus
#   http://127.0.0.1:9464  the live page  127.0.0.1:9092         Kafka
name: tagstream

x-tagstream: &tagstream
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  volumes: [data:/data]

x-serving: &serving
  <<: *tagstream
  restart: unless-stopped
  stop_grace_period: 1m # to write a last checkpoint, or see the last posts acknowledged
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/metrics')"]
    interval: 10s
    start_period: 1m

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    # Setting any property discards the image's defaults, so all that one node needs is here.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # A replay's topic never expires by time, and this replay has no end.
      KAFKA_LOG_RETENTION_BYTES: 2147483648
      KAFKA_LOG_SEGMENT_BYTES: 268435456
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 1m

  # The same seed writes the same posts, so the replay can be resumed.
  posts:
    <<: *tagstream
    command: synth /data/synthetic.jsonl.gz --posts 100000 --days 100

  replayer:
    <<: *serving
    command: >-
      replay /data/synthetic.jsonl.gz --kafka kafka:19092 --topic posts
      --rate 200 --loop --resume --listen 0.0.0.0:9464
    depends_on:
      kafka: { condition: service_healthy }
      posts: { condition: service_completed_successfully }

  evaluator:
    <<: *serving
    command: >-
      evaluate --kafka kafka:19092 --topic posts -m mp_ur -m bll_c -m tim
      --follow --checkpoint /data/checkpoint --listen 0.0.0.0:9464 --show-posts
    # Published on loopback only. For real posts, set TAGSTREAM_TOKEN instead of --show-posts.
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      kafka: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    # Anyone on this machine may look. There is no account, and so no default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/tagstream.json
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 30s
    depends_on:
      prometheus: { condition: service_healthy }

volumes:
  data:
  kafka:
  prometheus:
