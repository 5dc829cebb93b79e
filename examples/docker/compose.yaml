# Set REPOSITORY_URL, OPENAI_API_KEY and DATABASE_PASSWORD, and run: docker compose up
# This file has not been run by the project's tests: see docs/installing.md.
services:
  bot:
    build:
      context: .
      args:
        REPOSITORY_URL: ${REPOSITORY_URL:?}
    environment:
      OPENAI_API_KEY: ${OPENAI_API_KEY:?}
      DATABASE_URL: postgres://bot@database/bot
      PGPASSWORD: ${DATABASE_PASSWORD:?}
    # Docker's default profiles forbid the namespaces and mounts that Codex's sandbox is made of.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
    # The bot checks no login, so only this machine may reach it.
    ports:
      - 127.0.0.1:8080:8080
    # Time for running turns to finish.
    stop_grace_period: 2m
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: bot
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bot]
      interval: 2s
      retries: 30

volumes:
  database:
