# Set POSTGRES_PASSWORD in a .env file in this directory. See docs/operations.md for deployment.
x-galegrid: &galegrid
  build: .
  init: true
  restart: unless-stopped
  # The variables that hold the URLs of alert channels and database feeds.
  env_file:
    - { path: .env, required: false }
  environment:
    GALEGRID_DATABASE_URL: postgresql://galegrid@database/galegrid
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}
    GALEGRID_URL: ${GALEGRID_URL:-}
    # A reverse proxy on this host connects from the gateway of a Docker network in this range.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12}
  volumes:
    - data:/data
    - models:/models

services:
  database:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: galegrid
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, galegrid]
      interval: 5s

  web:
    <<: *galegrid
    ports:
      - "127.0.0.1:8050:8050" # loopback only: a reverse proxy on this host terminates TLS
    depends_on:
      database: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8050/healthz')"]
      interval: 10s
      start_period: 5m

  worker:
    <<: *galegrid
    command: [galegrid, worker]
    deploy:
      replicas: 2
    depends_on:
      web: { condition: service_healthy }
    healthcheck:
      test: [CMD-SHELL, 'find /data -name "worker-$$(hostname)-*.lock" -mmin -1 | grep -q .']
      start_period: 30s

volumes:
  database:
  data:
  models:
