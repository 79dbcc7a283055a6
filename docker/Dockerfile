# From the project's folder:  docker build -f docker/Dockerfile -t stream-rating:0.2.0 .
# Any base will do that has Python 3.11 with venv.
ARG BASE=python:3.11-slim-bookworm
FROM $BASE AS base
# Kernels for a generic processor are valid on whichever node runs the image.
ENV PATH=/opt/stream-rating/venv/bin:/usr/local/bin:/usr/bin:/bin NUMBA_CPU_NAME=generic PYTHONUNBUFFERED=1

FROM base AS build
COPY . /src
RUN python3 -m venv /opt/stream-rating/venv
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres,registry]'
# Only files of tables and their analysis need these.
RUN pip uninstall --yes openpyxl polars polars-runtime-32 scipy
# For what a transform or a token function imports:  --build-arg EXTRA_PACKAGES="aws-msk-iam-sasl-signer-python"
ARG EXTRA_PACKAGES=""
RUN [ -z "$EXTRA_PACKAGES" ] || pip install --no-cache-dir --constraint /src/constraints.txt $EXTRA_PACKAGES
RUN find /opt/stream-rating/venv -type d -name tests -prune -exec rm -r {} +
RUN NUMBA_CACHE_DIR=/opt/stream-rating/kernels python -m stream_rating.pipeline.warm
RUN chmod -R a+rX /opt/stream-rating/kernels
RUN install -m 755 /src/docker/entrypoint.sh /src/docker/defaults.toml /opt/stream-rating/

FROM base
COPY --from=build /opt/stream-rating /opt/stream-rating
ENV NUMBA_CACHE_DIR=/tmp/kernels STREAM_RATING_DEFAULTS=/opt/stream-rating/defaults.toml
# A transform that is copied or mounted here can be imported.
WORKDIR /app
USER 65532:65532
EXPOSE 6066
ENTRYPOINT ["/opt/stream-rating/entrypoint.sh"]
CMD ["worker"]
