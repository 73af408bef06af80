"""Ray's fake multi-node provider, with nodes that take a while to start, as a cloud's do."""

import time

from ray._private import ray_constants
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider


class SlowProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        time.sleep(self.provider_config["launch_seconds"])
        custom = {name: amount for name, amount in resources.items() if name != "memory"}
        for _ in range(count):
            # They share a disk, on which each would otherwise replace the job's folder under the others.
            ray_constants.DEFAULT_RUNTIME_ENV_DIR_NAME = f"runtime_resources_{time.monotonic_ns()}"
            super().create_node_with_resources_and_labels(node_config, tags, 1, custom, labels)
