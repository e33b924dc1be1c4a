FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt docker/api-requirements.txt ./
RUN python -m venv /opt/noisecert \
    && /opt/noisecert/bin/pip install -c constraints.txt -r api-requirements.txt
COPY . .
RUN /opt/noisecert/bin/pip install --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home noisecert && install -d -o noisecert -g noisecert /data
COPY --from=build /opt/noisecert /opt/noisecert
ENV PATH=/opt/noisecert/bin:$PATH NOISECERT_DATA_DIR=/data
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/live'); assert c.getresponse().status == 200"]
CMD ["noisecert", "serve", "--host", "0.0.0.0", "--port", "8000", "--workers", "0"]
