# From the project's folder:  docker build -f docker/Dockerfile -t stream-rating:0.2.0 .
FROM python:3.11-slim-bookworm AS base
# Kernels for a generic processor are valid on whichever node runs the image.
ENV PATH=/opt/stream-rating/venv/bin:$PATH NUMBA_CPU_NAME=generic PYTHONUNBUFFERED=1

FROM base AS build
COPY . /src
RUN python -m venv /opt/stream-rating/venv
# For what a transform or a token function imports:  --build-arg EXTRA_PACKAGES="aws-msk-iam-sasl-signer-python"
ARG EXTRA_PACKAGES=""
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres,registry]' $EXTRA_PACKAGES
RUN NUMBA_CACHE_DIR=/opt/stream-rating/kernels python -m stream_rating.pipeline.warm
RUN chmod -R a+rX /opt/stream-rating/kernels && install -m 755 /src/docker/entrypoint.sh /opt/stream-rating/

FROM base
COPY --from=build /opt/stream-rating /opt/stream-rating
ENV NUMBA_CACHE_DIR=/tmp/kernels STREAM_RATING_HTTP_HOST=0.0.0.0 STREAM_RATING_HTTP_PORT=6066 STREAM_RATING_LOG_FORMAT=json
# A transform that is copied or mounted here can be imported.
WORKDIR /app
USER 65532:65532
EXPOSE 6066
ENTRYPOINT ["/opt/stream-rating/entrypoint.sh"]
CMD ["worker"]
