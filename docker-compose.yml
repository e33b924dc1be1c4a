# The API, Redis, and a worker for each GPU. Settings go in a file .env beside this one; see docs/operations.md.
name: noisecert

x-noisecert: &noisecert
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # longer than NOISECERT_DRAIN_SECONDS
  env_file:
    - { path: .env, required: false }
  volumes:
    - data:/data
  depends_on:
    redis: { condition: service_healthy }
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local # which rotates

x-stores: &stores
  NOISECERT_REDIS_URL: ${NOISECERT_REDIS_URL:-redis://redis:6379}
  NOISECERT_BLOB_URL: ${NOISECERT_BLOB_URL:-}

services:
  api:
    <<: *noisecert
    build: { context: ., dockerfile: docker/api.Dockerfile }
    command: [noisecert, serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    environment:
      <<: *stores
      NOISECERT_API_KEYS: ${NOISECERT_API_KEYS:-}
    ports:
      - ${NOISECERT_BIND:-127.0.0.1}:${NOISECERT_PORT:-8000}:8000

  worker:
    <<: *noisecert
    build:
      context: .
      dockerfile: docker/worker.Dockerfile
      args:
        TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
    command: [noisecert, worker, --each-gpu]
    environment:
      <<: *stores
      NOISECERT_API_KEYS: "" # it reads uploads, so it is told no key
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --port, "6379", --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 5m
    logging: *logging

volumes:
  data:
  redis:
