# From the repository's root: docker build -f deploy/Dockerfile -t a2a-gateway .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --locked --release --bin a2a-gateway \
    && install --strip target/release/a2a-gateway /usr/local/bin/

FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --no-log-init --shell /usr/sbin/nologin a2a-gateway \
    && install --directory --owner a2a-gateway --group a2a-gateway --mode 700 /var/lib/a2a-gateway
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/a2a-gateway /usr/local/bin/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The default store is a file in the working directory.
WORKDIR /var/lib/a2a-gateway
EXPOSE 8080
ENTRYPOINT ["a2a-gateway"]
CMD ["serve", "--config", "/etc/a2a-gateway/gateway.toml", "--listen", "0.0.0.0:8080"]
