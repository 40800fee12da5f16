# A daemon for a team. See docs/install.md.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data driftgate
COPY --from=build /built/bin/driftgate /usr/local/bin/
USER 10001
ENV DRIFTGATE_DB=/data/store.db
VOLUME /data
EXPOSE 4317 4318
ENTRYPOINT ["driftgate"]
CMD ["serve", "--no-watch", "--http", "0.0.0.0:4318", "--grpc", "0.0.0.0:4317"]
