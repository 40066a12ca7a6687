# Untested: no image has been built from this file yet.
FROM rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends cmake sqlite3 libsasl2-dev libtiff-dev
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package geosluice --features geotiff,kerberos

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 libsasl2-2 libsasl2-modules-gssapi-mit \
    libstdc++6 libtiff6 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/geosluice /usr/bin/
USER 65532:65532
ENTRYPOINT ["geosluice"]
