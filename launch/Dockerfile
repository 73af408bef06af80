# The image for the KubeRay clusters. From the root of a clone:
#   docker build -f launch/Dockerfile --build-arg EXTRAS=cluster,cuda -t REGISTRY/civ-scaling:cuda .
#   docker build -f launch/Dockerfile --build-arg EXTRAS=cluster,tpu -t REGISTRY/civ-scaling:tpu .
FROM python:3.12-slim
ARG EXTRAS=cluster
# KubeRay's probes use wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -r /var/lib/apt/lists
COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY scaling /src/scaling
COPY configs /src/configs
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[$EXTRAS]" && useradd --create-home --uid 1000 ray
# GKE mounts the NVIDIA driver here, and adds it to neither path.
ENV PATH=$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000
WORKDIR /home/ray
# Without these, Ray reports its use and asks the cloud metadata addresses where it is.
RUN echo "{}" > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
