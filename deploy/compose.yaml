# Three nodes on one Docker host, on its ports 7480, 7490 and 7500. See docs/operations.md.
name: postlude

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    POSTLUDE_CLUSTER_SECRET: ${POSTLUDE_CLUSTER_SECRET:?make one with openssl rand -hex 32}
    POSTLUDE_ADMIN_TOKEN: ${POSTLUDE_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    POSTLUDE_CLUSTER_LISTEN: ":7481"
    POSTLUDE_PEERS: a:7481,b:7481,c:7481
    # The API is published on the host's loopback only.
    POSTLUDE_ALLOW_PLAINTEXT: "true"

services:
  a:
    <<: *node
    command: [serve, --name=a, "--cluster-advertise=a:7481"]
    ports: ["127.0.0.1:7480:7480"]
    volumes: ["a:/var/lib/postlude"]
  b:
    <<: *node
    command: [serve, --name=b, "--cluster-advertise=b:7481"]
    ports: ["127.0.0.1:7490:7480"]
    volumes: ["b:/var/lib/postlude"]
  c:
    <<: *node
    command: [serve, --name=c, "--cluster-advertise=c:7481"]
    ports: ["127.0.0.1:7500:7480"]
    volumes: ["c:/var/lib/postlude"]

volumes:
  a:
  b:
  c:
