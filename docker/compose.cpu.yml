# For a host without a GPU. Name it in .env, so that every command uses it:
# COMPOSE_FILE=docker-compose.yml:docker/compose.cpu.yml
services:
  worker:
    command: [noisecert, worker, --device, cpu]
    deploy: !reset {}
