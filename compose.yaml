# Brokers for development, on loopback. This file is valid, but has never been started.
#
#   docker compose up --detach --wait
#   export AMQP_URL=amqp://busway:busway@127.0.0.1:5672
#   export REDIS_URL=redis://default:busway@127.0.0.1:6379
#   export DATABASE_URL=postgres://busway:busway@127.0.0.1:5432/busway
name: busway

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    # RabbitMQ keeps its data under its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: busway
      RABBITMQ_DEFAULT_PASS: busway
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # As root, the check could create an Erlang cookie that the server cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 5s
      retries: 24

  redis:
    image: redis:8
    command: redis-server --requirepass busway --appendonly yes --appendfsync always
    environment:
      REDISCLI_AUTH: busway
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      retries: 24

  # Busway installs pgmq as plain SQL, so the stock image is enough.
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: busway
      POSTGRES_PASSWORD: busway
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username busway
      interval: 5s
      retries: 24

volumes:
  rabbitmq:
  redis:
  postgres:
