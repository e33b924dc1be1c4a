# For a host that only adds workers to a server elsewhere. Name it in .env, so that every command uses it:
# COMPOSE_FILE=docker-compose.yml:docker/compose.workers.yml
services:
  api: !reset null
  redis: !reset null
  worker:
    depends_on: !reset {}
    environment:
      NOISECERT_REDIS_URL: ${NOISECERT_REDIS_URL:?set it in .env to the Redis that the API uses}
      NOISECERT_BLOB_URL: ${NOISECERT_BLOB_URL:?set it in .env to the object store that the API uses}
