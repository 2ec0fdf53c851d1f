# Three replicas of the guard behind one address. Not built or run by this project's tests.
# docs/operations.md has the steps.
name: larkrein

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: larkrein
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?put it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, localhost]
      interval: 2s
      retries: 30
    restart: unless-stopped

  guard:
    build:
      context: ../..
      dockerfile: examples/replicas/Dockerfile
    deploy:
      replicas: 3
    # The master key has mode 0600, so the guard runs as the file's owner.
    user: ${KEY_OWNER:?put it in .env}
    environment:
      DATABASE_URL: postgres://larkrein:${DATABASE_PASSWORD}@database/larkrein
      FEISHU_APP_ID: ${FEISHU_APP_ID:-}
      FEISHU_APP_SECRET: ${FEISHU_APP_SECRET:-}
    secrets: [master_key]
    volumes:
      # The whole folder, so that a manifest which an editor replaces is seen.
      - ./config:/etc/larkrein:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    init: true
    stop_grace_period: 15s
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

  balancer:
    image: caddy:2
    ports: ["127.0.0.1:7310:7310"]
    configs:
      - source: balancer
        target: /etc/caddy/Caddyfile
    depends_on: [guard]
    restart: unless-stopped

configs:
  balancer:
    content: |
      :7310 {
        reverse_proxy {
          dynamic a guard 7310 {
            refresh 5s
          }
          lb_policy ip_hash
          lb_try_duration 5s
          fail_duration 10s
        }
      }

secrets:
  master_key:
    file: master.key

volumes:
  database:
