# For a host without a GPU: docker compose -f docker-compose.yml -f docker/compose.cpu.yml up -d --build
services:
  worker:
    command: [noisecert, worker, --device, cpu]
    deploy: !reset {}
