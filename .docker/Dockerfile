# The headless host. Build it from the repository's root; docs/container.md says how to run it.
#   docker build --file .docker/Dockerfile --tag melra .

FROM rust:1.95.0-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package melra

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 melra \
    && install --directory --owner melra --group melra --mode 700 /home/melra/.melra /workspace
COPY --from=build /source/target/release/melra /usr/local/bin/melra
USER melra
ENV MELRA_HEADLESS=1
VOLUME /home/melra/.melra
WORKDIR /workspace
HEALTHCHECK CMD ["melra", "status"]
ENTRYPOINT ["melra"]
CMD ["host"]
