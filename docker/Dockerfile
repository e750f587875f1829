# Build from the repository's root: docker build -f docker/Dockerfile .

# The full image has a C compiler, for dependencies that have no wheel on this platform.
FROM python:3.11.13-bookworm AS build
COPY . /source
RUN python -m venv /opt/tagstream \
    && /opt/tagstream/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/tagstream /opt/tagstream
ENV PATH=/opt/tagstream/bin:$PATH
RUN useradd --create-home --uid 10001 tagstream && install -d -o tagstream /data
USER 10001
WORKDIR /data
# Compiles the default models, so that containers start at once.
RUN tagstream demo --duration 0.1s
ENTRYPOINT ["tagstream"]
CMD ["--help"]
