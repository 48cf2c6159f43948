# Needs URLSIFT_TOKEN and URLSIFT_REDIS_PASSWORD in a .env file: see docs/operating.md.
# The API and the worker also read their other settings from that file.
name: urlsift

x-urlsift: &urlsift
  build: .
  env_file:
    - path: .env
      required: false
  environment:
    URLSIFT_DATA_DIR: /data
    URLSIFT_REDIS_URL: redis://redis:6379
    URLSIFT_REDIS_PASSWORD: ${URLSIFT_REDIS_PASSWORD:?set it to a long random text}
    URLSIFT_TOKEN: ${URLSIFT_TOKEN:?set it to a long random text}
  volumes:
    - data:/data
  depends_on:
    redis:
      condition: service_healthy
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 1m

services:
  api:
    <<: *urlsift
    command: ["serve", "--api-only", "--host", "0.0.0.0", "--workers", "2"]
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *urlsift
    command: ["worker"]
    healthcheck:
      disable: true  # it has no port; the API's /metrics reports on it

  redis:
    image: valkey/valkey:8.1-alpine
    command:
      - valkey-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --requirepass
      - ${URLSIFT_REDIS_PASSWORD:?set it to a long random text}
    environment:
      REDISCLI_AUTH: ${URLSIFT_REDIS_PASSWORD:?set it to a long random text}
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 1m
    volumes:
      - redis:/data
    restart: unless-stopped

volumes:
  data:
  redis:
