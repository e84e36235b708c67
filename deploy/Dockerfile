# From the repository's root: docker build -f deploy/Dockerfile -t mtlkt .
FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
# The dependencies come first, so that a change to the source does not fetch them again.
COPY pyproject.toml requirements.lock ./
RUN uv venv /opt/mtlkt \
 && uv pip install --python /opt/mtlkt --torch-backend=cpu -c requirements.lock -r pyproject.toml --extra s3
COPY . .
RUN uv pip install --python /opt/mtlkt --no-deps .

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 mtlkt \
 && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home mtlkt \
 && install -d -o 10001 -g 10001 /data /models
COPY --from=build /opt/mtlkt /opt/mtlkt
# The fold is compiled for the machine's processor at the first start, and kept on the volume.
ENV PATH=/opt/mtlkt/bin:$PATH \
    NUMBA_CACHE_DIR=/data/compiled \
    MTLKT_STATE=/data/state \
    MTLKT_MODELS=/models \
    MTLKT_HOST=0.0.0.0
USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8000
ENTRYPOINT ["mtlkt"]
CMD ["serve"]
