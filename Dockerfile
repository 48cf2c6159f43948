# The image has no Redis of its own: set URLSIFT_REDIS_URL, as docker-compose.yml does.
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/urlsift \
 && /opt/urlsift/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home urlsift \
 && install --directory --owner urlsift --mode 0700 /data
COPY --from=build /opt/urlsift /opt/urlsift
ENV PATH=/opt/urlsift/bin:$PATH URLSIFT_DATA_DIR=/data URLSIFT_LOG_FORMAT=json
USER 10001
WORKDIR /home/urlsift
# Compiles the detector and the log readers ahead of the first start.
RUN python -m urlsift.service.cli.warmup
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=3m \
  CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["urlsift"]
CMD ["serve", "--host", "0.0.0.0"]
