# Set POSTGRES_PASSWORD and TENURE_ADMIN_TOKEN, and then: docker compose --file deploy/compose.yaml up
name: tenure

x-app: &app
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: &database
    TENURE_DATABASE_URL: postgresql://tenure@database/tenure
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD} # outside the URL, so it needs no escaping
  depends_on:
    database:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # Compose would kill after 10 s, and a drain takes up to 25

services:
  database:
    image: postgres:18
    environment:
      POSTGRES_USER: tenure
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, because the image's first, temporary server listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tenure]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql"]

  worker-default:
    <<: *app
    command: [worker, --queue, default, --health-port, "8081"]

  worker-emails:
    <<: *app
    command: [worker, --queue, emails, --concurrency, "50", --health-port, "8081"]

  dashboard:
    <<: *app
    command: [dashboard, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *database
      TENURE_ADMIN_TOKEN: ${TENURE_ADMIN_TOKEN:?Set TENURE_ADMIN_TOKEN}
    healthcheck:
      disable: true # the image's is a worker's
    ports: ["127.0.0.1:8080:8080"]

volumes:
  database:
