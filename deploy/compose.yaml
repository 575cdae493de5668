# PostgreSQL, the ledger and TLS on one host. docs/operations.md has the steps.

x-ledger: &ledger
  image: verdict-ledger:0.1.0
  build: {context: .., dockerfile: deploy/Dockerfile}
  volumes: [ledger:/data]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_DB: verdict
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:?choose a password for the owner of the tables}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that initialises the cluster answers on its socket only.
      test: [CMD, pg_isready, -h, 127.0.0.1]
      interval: 2s
      retries: 60

  init:
    <<: *ledger
    command: [init]
    environment:
      VERDICT_DATABASE: postgresql://postgres@database/verdict
      PGPASSWORD: ${OWNER_PASSWORD}
    depends_on:
      database: {condition: service_healthy}

  role:
    image: postgres:15
    command: [psql, "postgresql://postgres@database/verdict", -f, /role.sql]
    environment:
      PGPASSWORD: ${OWNER_PASSWORD}
      APP_PASSWORD: ${APP_PASSWORD:?choose a password for the servers}
    volumes: ["./role.sql:/role.sql:ro"]
    depends_on:
      init: {condition: service_completed_successfully}

  ledger:
    <<: *ledger
    restart: unless-stopped
    stop_grace_period: 40s
    environment:
      VERDICT_DATABASE: postgresql://verdict_app@database/verdict
      PGPASSWORD: ${APP_PASSWORD}
      VERDICT_WORKERS: ${VERDICT_WORKERS:-2}
      # No port is published, so only this project's containers can reach it.
      VERDICT_TRUSTED_PROXIES: "*"
    depends_on:
      role: {condition: service_completed_successfully}

  proxy:
    image: caddy:2
    restart: unless-stopped
    environment:
      VERDICT_DOMAIN: ${VERDICT_DOMAIN:-localhost}
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    depends_on: [ledger]

volumes:
  database:
  ledger:
  certificates:
