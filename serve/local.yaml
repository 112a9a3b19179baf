# Two models on this machine's loopback, as `distsec serve` would deploy them, with autoscaling.
#
#   distsec demo --out runs/demo
#   distsec grade --example --out runs/cities
#   serve run serve/local.yaml
#
# docs/serving.md explains each setting.

http_options:
  host: 127.0.0.1  # Left out, it would be 0.0.0.0, on which the models need an API key.
  port: 8000

controller_options:
  runtime_env:
    env_vars:
      # Refuses oversized bodies before the proxy buffers them.
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: distsec.serving.gate.middleware
      # Lower latency. The last two go together: large answers pass gRPC's usual limit.
      RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP: "0"
      RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD: "0"
      RAY_SERVE_PROXY_USE_GRPC: "1"
      RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "2147483647"

logging_config:
  enable_access_log: false

applications:
  - name: distsec
    route_prefix: /
    import_path: distsec.serving.apps:front

  - name: distsec-flows
    route_prefix: /v1/models/flows
    import_path: distsec.serving.apps:model
    args:
      name: flows
      model: runs/demo
    deployments:
      - name: distsec-model
        autoscaling_config:
          min_replicas: 1
          max_replicas: 2
          target_ongoing_requests: 4

  - name: distsec-cities
    route_prefix: /v1/models/cities
    import_path: distsec.serving.apps:model
    args:
      name: cities
      model: runs/cities
