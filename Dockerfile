# Two images: the default one runs the operator and every kind of engine, and `--target engine` is a small base for
# your own. In each, the libraries lie in a layer below Skerry's own code, so a change to the code rebuilds in seconds.

FROM python:3.11-slim AS tools
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV PATH=/opt/uv/bin:$PATH \
    UV_PROJECT_ENVIRONMENT=/opt/skerry \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock ./

FROM tools AS engine-libraries
# pip is for those who build on the image. Without it, `pip install` would reach another Python.
RUN python -m venv /opt/skerry && uv sync --frozen --inexact --no-dev --no-install-project

FROM engine-libraries AS all-libraries
RUN uv sync --frozen --inexact --no-dev --no-install-project --extra operator --extra radio --extra s3

FROM tools AS code
COPY . .
RUN python -m venv --without-pip /opt/skerry && uv pip install --python /opt/skerry --no-deps . \
    && rm /opt/skerry/bin/python*

FROM python:3.11-slim AS base
# No account is needed: a cluster may run the image as any user.
ENV PATH=/opt/skerry/bin:$PATH HOME=/tmp USER=skerry PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
CMD ["skerry", "--help"]

FROM base AS engine
COPY --from=engine-libraries /opt/skerry /opt/skerry
COPY --from=code /opt/skerry /opt/skerry

FROM base
# The server behind an engine's cache.
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
COPY --from=all-libraries /opt/skerry /opt/skerry
COPY --from=code /opt/skerry /opt/skerry
