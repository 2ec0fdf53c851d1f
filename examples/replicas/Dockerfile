# Not built by this project's tests. From the top of the repository:
#   docker build -f examples/replicas/Dockerfile -t larkrein .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p larkrein --no-default-features --features postgres

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/larkrein /usr/local/bin/
USER 10001
EXPOSE 7310
ENTRYPOINT ["larkrein", "--config", "/etc/larkrein/larkrein.toml"]
CMD ["run"]
