FROM python:3.11-slim AS build
# On Linux, torch's default build brings the CUDA libraries, and also runs on a CPU. An index can name another build.
ARG TORCH_INDEX_URL=""
ENV PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY constraints.txt ./
RUN python -m venv /opt/noisecert \
    && /opt/noisecert/bin/pip install -c constraints.txt ${TORCH_INDEX_URL:+"--index-url=$TORCH_INDEX_URL"} torch
COPY . .
RUN /opt/noisecert/bin/pip install -c constraints.txt ".[parquet,s3]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home noisecert && install -d -o noisecert -g noisecert /data
COPY --from=build /opt/noisecert /opt/noisecert
ENV PATH=/opt/noisecert/bin:$PATH NOISECERT_DATA_DIR=/data
# Otherwise torch hands some CUDA products to Triton, which needs a C compiler, and this image has none.
ENV TORCH_DISABLE_NATIVE_JIT=1
USER 10001
HEALTHCHECK --interval=30s --timeout=20s --start-period=120s CMD ["noisecert", "worker", "--check"]
CMD ["noisecert", "worker"]
