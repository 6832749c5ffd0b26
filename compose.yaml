# The development stack: `occ dev up`, or `docker compose up`. See docs/development-stack.md.
name: clawplane-development

x-environment: &environment
  NODE_ENV: development
  OCC_DATABASE_URL: &database postgresql://postgres@/clawplane?host=/run/postgresql

x-auth: &auth
  OCC_AUTH_BASE_URL: http://127.0.0.1:${OPENCLAW_DEV_PORT:-3000}
  OCC_AUTH_SECRET: ${OCC_AUTH_SECRET:-}

x-drivers: &drivers
  DOCKER_HOST: unix:///run/engine.sock
  OCC_DEVELOPMENT_CONFIGURATION_ROOT: /var/lib/openclaw/configurations
  OCC_DEVELOPMENT_SNAPSHOT_ROOT: /var/lib/openclaw/snapshots
  OCC_DEVELOPMENT_SNAPSHOT_KEY_PATH: /var/lib/openclaw/bootstrap/snapshot.key
  OCC_SECRET_KEY_PATH: &secret-key /var/lib/openclaw/bootstrap/secret.key
  OCC_MODEL_PROXY_URL: ${OCC_MODEL_PROXY_HOST:+http://host.docker.internal:${OPENCLAW_DEV_PROXY_PORT:-3090}}
  OCC_DOCKER_RUNTIME_IMAGE: ${OCC_DOCKER_RUNTIME_IMAGE:-}
  OCC_DOCKER_GATEWAY_IMAGE: ${OCC_DOCKER_GATEWAY_IMAGE:-}
  OCC_DOCKER_AGENT_IMAGE: ${OCC_DOCKER_AGENT_IMAGE:-}
  OCC_DOCKER_LOGGING_ADDRESS: ${OCC_DOCKER_LOGGING_ADDRESS:-}
  OCC_DOCKER_MEMORY_LIMIT: ${OCC_DOCKER_MEMORY_LIMIT:-}
  OCC_DOCKER_CPU_LIMIT: ${OCC_DOCKER_CPU_LIMIT:-}

x-clawplane: &clawplane
  image: localhost/clawplane:development
  pull_policy: never
  user: "0:0" # the owner of the engine's socket, whichever engine it is
  cap_drop: [ALL]
  read_only: true
  tmpfs: [/tmp]
  security_opt:
    - no-new-privileges
    - label=disable # SELinux keeps a container from the engine's socket, which must not be relabelled
  volumes:
    - &database-socket occ_postgres_socket:/run/postgresql
    - &keys occ_bootstrap_data:/var/lib/openclaw/bootstrap
    - occ_configuration_data:/var/lib/openclaw/configurations
    - occ_snapshot_data:/var/lib/openclaw/snapshots
    - type: bind
      source: ${OCC_CONTAINER_ENGINE_SOCKET:-/var/run/docker.sock}
      target: /run/engine.sock

services:
  # It has no network, so it needs no password: only a container with its socket's volume can reach it.
  postgres:
    image: ${OCC_DEVELOPMENT_POSTGRES_IMAGE:-docker.io/library/postgres:18}
    network_mode: none
    environment:
      POSTGRES_DB: clawplane
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - occ_postgres_data:/var/lib/postgresql
      - occ_postgres_socket:/var/run/postgresql
    healthcheck:
      # By TCP, because on a first start the image runs a passing server that answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      start_period: 120s

  migrate:
    <<: *clawplane
    build: .
    network_mode: none
    command: [migrate]
    environment:
      NODE_ENV: development
      OCC_MIGRATION_DATABASE_URL: *database
    volumes: [*database-socket]
    depends_on:
      postgres: {condition: service_healthy}

  bootstrap:
    <<: *clawplane
    network_mode: none
    entrypoint: [python, -m, clawplane.local.stack.inside, bootstrap]
    environment:
      <<: [*environment, *auth]
      OPENCLAW_DEV_EMAIL: ${OPENCLAW_DEV_EMAIL:-}
      OPENCLAW_DEV_PASSWORD: ${OPENCLAW_DEV_PASSWORD:-}
      OPENCLAW_DEV_INSTALLATION_NAME: ${OPENCLAW_DEV_INSTALLATION_NAME:-}
    volumes: [*database-socket, *keys]
    depends_on:
      migrate: {condition: service_completed_successfully}

  controller:
    <<: *clawplane
    networks: [development]
    ports: ["127.0.0.1:${OPENCLAW_DEV_PORT:-3000}:3000"]
    entrypoint: [python, -m, clawplane.local.stack.inside, api]
    environment:
      <<: [*environment, *auth, *drivers]
      OCC_HOST: 0.0.0.0
      OCC_PORT: "3000"
      OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR: &bridge ${OCC_DEVELOPMENT_TRUSTED_BRIDGE_CIDR:-172.30.41.0/24}
    depends_on:
      bootstrap: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/3000"] # it listens only once it is ready
      interval: 2s
      start_period: 120s

  worker:
    <<: *clawplane
    networks: [development]
    command: [serve, worker]
    environment:
      <<: [*environment, *drivers]
      OCC_WORKER_READINESS_PATH: /tmp/ready
    depends_on:
      bootstrap: {condition: service_completed_successfully}

  # Agents are on networks of their own, and reach it through this machine. `dev up` finds the address for that.
  model-proxy:
    <<: *clawplane
    networks: [development]
    ports: ["${OCC_MODEL_PROXY_HOST:-127.0.0.1}:${OPENCLAW_DEV_PROXY_PORT:-3090}:8090"]
    command: [serve, proxy]
    environment:
      <<: *environment
      OCC_SECRET_KEY_PATH: *secret-key
      OCC_MODEL_PROXY_HOST: 0.0.0.0
      OCC_MODEL_PROXY_PORT: "8090"
    volumes: [*database-socket, *keys]
    depends_on:
      bootstrap: {condition: service_completed_successfully}

  # The first step of `occ dev down --volumes`.
  remove-agents:
    <<: *clawplane
    profiles: [remove-agents]
    build: .
    network_mode: none
    entrypoint: [python, -m, clawplane.local.stack.inside, remove-agents]
    environment:
      <<: [*environment, *drivers]
    depends_on:
      postgres: {condition: service_healthy}

volumes:
  occ_postgres_data:
  occ_postgres_socket:
  occ_configuration_data:
  occ_snapshot_data:
  occ_bootstrap_data:

networks:
  development:
    ipam:
      config:
        - subnet: *bridge
