"""Hosts in network namespaces on one bridge. bin/test-cluster gives these tests a machine of their own."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HOSTS = {"store": 1, "head": 2, "first": 3, "second": 4, "client": 5, "elastic": 6}
HEAD, S3 = "10.77.0.2", "http://10.77.0.1:8333"

collect_ignore_glob = [] if os.environ.get("SCALING_ISOLATED") else ["*"]


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


class Site:
    def __init__(self, folder):
        self.folder, self.token, self.started = folder, secrets.token_hex(16), {}
        self.client_files = folder / "client"
        Path("/run/netns").mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run/netns"], check=True)
        ip("link add switch up type bridge")
        for host, number in HOSTS.items():
            (folder / host).mkdir()
            ip(f"netns add {host}")
            ip(f"link add to-{host} up master switch type veth peer eth0 netns {host}")
            ip(f"-n {host} address add 10.77.0.{number}/24 dev eth0")
            ip(f"-n {host} link set eth0 up")
            ip(f"-n {host} link set lo up")

    def environment(self, host):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder / host),
            "RAY_AUTH_TOKEN": self.token,
            "AWS_ENDPOINT_URL": S3,
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def boot(self, host, *command):
        """With its own name, processes and /tmp.

        It sees neither the client's files nor the project's code.
        """
        own = f"""
            hostname 10.77.0.{HOSTS[host]}
            mount -t tmpfs none '{ROOT}/scaling'
            mount -t tmpfs none '{self.client_files}'
            mount -t tmpfs none /dev/shm
            mount -t tmpfs none /mnt
            RAY_TMPDIR=/mnt exec "$@"
        """
        apart = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        with (self.folder / f"{host}.log").open("a") as log:
            self.started[host] = subprocess.Popen(
                ["ip", "netns", "exec", host, *apart, "sh", "-ec", own, "sh", *map(str, command)],
                env=self.environment(host),
                cwd=self.folder / host,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def boot_node(self, host, role=None, settings=None):
        role = role or (
            ["head", "--num-cpus", 0, "--dashboard-host", HEAD]
            if host == "head"
            else ["worker", HEAD, "--num-cpus", 1]
        )
        variables = [f"{name}={value}" for name, value in (settings or {}).items()]
        options = [
            "--node-ip-address",
            f"10.77.0.{HOSTS[host]}",
            "--object-store-memory",
            100 << 20,
            "--block",
        ]
        self.boot(host, "env", *variables, ROOT / "launch/node.sh", *role, *options)

    def kill(self, host):
        (process := self.started.pop(host)).kill()
        process.wait()

    def command(self, *arguments, inside=False, **settings):
        """`scaling` on the client, or else on the head, with the code brought along."""
        where = ["ip", "netns", "exec", "client"]
        environment = self.environment("head" if inside else "client") | settings
        if inside:
            first = Path(f"/proc/{(pid := self.started['head'].pid)}/task/{pid}/children").read_text().strip()
            where = ["nsenter", "--all", "--target", first]
            environment |= {"RAY_TMPDIR": "/mnt"}
        return {
            "args": [*where, sys.executable, "-m", "scaling", *map(str, arguments)],
            "env": environment,
            "text": True,
            "cwd": self.client_files,
        }

    def scaling(self, *arguments, status=0, **settings):
        done = subprocess.run(**self.command(*arguments, **settings), capture_output=True, timeout=400)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stdout + done.stderr
        return done

    def curl(self, url, *options):
        signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "key:secret",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        command = [
            "ip",
            "netns",
            "exec",
            "client",
            "curl",
            "-sf",
            "-m",
            "5",
            *(signed if S3 in url else []),
            *options,
            url,
        ]
        return subprocess.run(command, capture_output=True, text=True, env=self.environment("client"))

    def nodes(self, head=HEAD):
        answer = self.curl(f"http://{head}:8265/api/v0/nodes", "-H", f"Authorization: Bearer {self.token}")
        return (
            0
            if answer.returncode
            else sum(
                node["state"] == "ALIVE" for node in json.loads(answer.stdout)["data"]["result"]["result"]
            )
        )

    def wait_for(self, condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, [log.read_text()[-2000:] for log in self.folder.glob("*.log")]
            time.sleep(0.5)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    user = {
        "name": "user",
        "credentials": [{"accessKey": "key", "secretKey": "secret"}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (site.folder / "store/users.json").write_text(json.dumps({"identities": [user]}))
    options = "-dir=. -ip=10.77.0.1 -s3 -s3.config=users.json -master.raftHashicorp"
    options += " -master.volumeSizeLimitMB=256 -volume.max=20"
    site.boot("store", "weed", "server", *options.split())
    site.boot_node("head")
    site.wait_for(lambda: site.nodes() == 1)
    site.boot_node("first")
    site.boot_node("second")
    site.wait_for(lambda: site.curl(f"{S3}/studies", "-X", "PUT").returncode == 0)
    site.wait_for(
        lambda: (
            site.nodes() == 3 and not site.curl(f"{S3}/studies/ready", "-X", "PUT", "-d", "yes").returncode
        )
    )
    yield site
    for host in list(site.started):
        site.kill(host)
