# Your own machines, over SSH, on a private network. From the root of a clone, with a token in ~/.ray/auth_token:
#   ray up --disable-usage-stats launch/machines.yaml
#   ray dashboard launch/machines.yaml     # the tunnel for `scaling submit`
cluster_name: civ-scaling

provider:
  type: local
  head_ip: 192.0.2.1                       # change these
  worker_ips: [192.0.2.2, 192.0.2.3]
auth:
  ssh_user: researcher                     # and this
max_workers: 2

file_mounts:
  ~/civ-scaling: .
  ~/.ray/auth_token: ~/.ray/auth_token
rsync_exclude: [".git", ".venv", "/results"]

setup_commands:
  # For CPUs leave out `cuda`; for TPUs write `tpu`. Every machine needs the same Python, down to its patch version.
  - python3 -m venv ~/civ-scaling-venv
  - cd ~/civ-scaling && ~/civ-scaling-venv/bin/pip install --constraint constraints.txt ".[cluster,cuda]"
  - grep -q civ-scaling-venv ~/.bashrc || echo 'export PATH="$HOME/civ-scaling-venv/bin:$PATH"' >> ~/.bashrc

# A second `ray up` runs these again, so each first ends whatever Ray this user has on the machine.
head_start_ray_commands:
  - ~/civ-scaling-venv/bin/ray stop
  - ~/civ-scaling/launch/node.sh head --autoscaling-config ~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/civ-scaling-venv/bin/ray stop
  - ~/civ-scaling/launch/node.sh worker "$RAY_HEAD_IP"
