# A Ray cluster for distsec on AWS: a head, and CPU and GPU workers that come and go with the work.
#
#   pip install boto3
#   ray up cluster.yaml                # From a clone, after setting the values marked SET.
#   ray dashboard cluster.yaml         # An SSH tunnel from 127.0.0.1:8265 to the head.
#   distsec submit jobs/tune.yaml --address http://127.0.0.1:8265
#   ray down cluster.yaml
#
# It is checked against Ray's schema, and has not been launched. docs/clusters.md says more.
cluster_name: distsec

# `ray up` copies your token (~/.ray/auth_token, made if there is none) to every node.
auth_mode: token

max_workers: 24
upscaling_speed: 8.0
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2                    # SET
  availability_zone: us-west-2a        # SET. One zone, since gradients cross it in every step.
  cache_stopped_nodes: false           # A stopped node would keep uploaded data on its disk.
  # Ray's own security group admits SSH from anywhere, and all else only from the cluster's nodes.
  # Add no rule to it. To narrow SSH, give each node type SecurityGroupIds of your own.

auth:
  ssh_user: ubuntu

docker:
  container_name: distsec
  image: rayproject/ray:2.61.0-py311-cpu
  pull_before_run: true
  run_options: [--ulimit nofile=65536:65536]

head_node_type: head

available_node_types:
  head:
    # A job's own process runs here: it reads the input, plans trials and keeps the ledger. It
    # needs memory for the training data, and leaves the work to the other nodes.
    resources: {CPU: 0}
    node_config:
      InstanceType: r6i.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      # Without IamInstanceProfile, Ray makes the head a role with all of EC2 and S3. A role of
      # your own must start instances and pass the workers' role.

  cpu:
    min_workers: 1
    max_workers: 16
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      BlockDeviceMappings: *disk
      # SET: workers need a role to read s3:// inputs of predict and assess. Never put keys here.
      # IamInstanceProfile: {Name: distsec-worker}

  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    docker:
      worker_image: rayproject/ray:2.61.0-py311-gpu
    node_config:
      InstanceType: g5.4xlarge
      BlockDeviceMappings: *disk
      # IamInstanceProfile: {Name: distsec-worker}

# Only what pip needs to install the libraries. Each job brings the submitter's own distsec.
file_mounts:
  ~/distsec/distsec: distsec
  ~/distsec/pyproject.toml: pyproject.toml
  ~/distsec/constraints.txt: constraints.txt
  ~/distsec/README.md: README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - cd ~/distsec && pip install --constraint constraints.txt '.[deep]'
head_setup_commands:
  - pip install boto3

# The dashboard and the Jobs API listen on the head's loopback alone. The first command of each
# list clears a node's own Ray when `ray up` is run again.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_REPORT_URL=off: ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
