# Debian's WSClean, unmodified. A `command` stage needs nothing of Skerry in its image.
FROM python:3.11-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wsclean \
    && rm -rf /var/lib/apt/lists/*
USER 65534:65534
