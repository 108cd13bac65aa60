FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o /out/ ./cmd/gateway ./cmd/consumer-agent

FROM debian:stable-slim
# The authorities are for a NATS or a gateway behind TLS, and curl is for the health check.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --uid 10001 postlude && install -d -o postlude -m 700 /var/lib/postlude
COPY --from=build /out/ /usr/local/bin/
USER postlude
# With this address, serve also wants POSTLUDE_TLS_CERT and POSTLUDE_TLS_KEY, or POSTLUDE_ALLOW_PLAINTEXT.
ENV POSTLUDE_DATA=/var/lib/postlude POSTLUDE_LISTEN=:7480
VOLUME /var/lib/postlude
EXPOSE 7480 7481
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m \
    CMD curl -fsS "$(cat "$POSTLUDE_DATA/gateway.url")/readyz"
ENTRYPOINT ["gateway"]
CMD ["serve"]
