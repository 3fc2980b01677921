# Two Aegra instances that share their runs, on ports 2026 and 2027 of this machine's loopback.
name: think-twice

x-instance: &instance
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  environment:
    THINK_TWICE_SERVER_TOKEN: ${THINK_TWICE_SERVER_TOKEN:?choose a token for clients}
    THINK_TWICE_MODEL: ${THINK_TWICE_MODEL:?choose a model}
    THINK_TWICE_BASE_URL:
    THINK_TWICE_API_KEY:
    THINK_TWICE_MAX_ROUNDS:
    THINK_TWICE_MAX_TOKENS:
    THINK_TWICE_TOKEN_BUDGET:
    THINK_TWICE_TIMEOUT:
    THINK_TWICE_MODEL_OPTIONS:
    THINK_TWICE_MAX_CHAINS:
    THINK_TWICE_LEAD:
    THINK_TWICE_PARALLEL:
    THINK_TWICE_SECOND_OPINION:
    THINK_TWICE_ESCALATE_TO:
    THINK_TWICE_READER:
    # A model of another provider takes that provider's own key.
    ANTHROPIC_API_KEY:
    DEEPSEEK_API_KEY:
    GOOGLE_API_KEY:
    GROQ_API_KEY:
    MISTRAL_API_KEY:
    OPENAI_API_KEY:
    OPENROUTER_API_KEY:
    # Bedrock takes these in place of a key.
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    DATABASE_URL: postgresql://aegra:${DATABASE_PASSWORD:?choose one, of letters and digits}@postgres/aegra
    REDIS_URL: redis://:${DATABASE_PASSWORD}@redis/0
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  first:
    <<: *instance
    ports: ["127.0.0.1:2026:2026"]
  second:
    <<: *instance
    ports: ["127.0.0.1:2027:2026"]
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: aegra
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    command: [postgres, -N, "200"]
    volumes: ["threads:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, aegra]
      interval: 2s
      retries: 30
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --requirepass, "${DATABASE_PASSWORD}"]

volumes:
  threads:
