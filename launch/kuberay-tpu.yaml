# KubeRay 1.5.1 or newer, with GKE's TPU webhook. Build the image with launch/Dockerfile, name it below, and then:
#   kubectl apply -f launch/kuberay-tpu.yaml
#   export RAY_AUTH_TOKEN=$(kubectl get secret civ-scaling-tpu --template '{{.data.auth_token}}' | base64 -d)
#   kubectl port-forward service/civ-scaling-tpu-head-svc 8265
#   scaling submit my-study.toml --device tpu --out gs://bucket/my-study
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: civ-scaling-tpu
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: false
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # the driver has the head to itself
    template:
      spec:
        securityContext: &unprivileged
          runAsNonRoot: true
          runAsUser: 1000
        containers:
          - name: head
            image: &image registry.example/civ-scaling:tpu
            envFrom: &store
              - secretRef:  # settings for the bucket, unless the pods have an identity
                  name: civ-scaling-store
                  optional: true
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: tpu
      replicas: 1  # slices
      minReplicas: 1
      maxReplicas: 1
      numOfHosts: 4  # in a slice: its 16 chips, four to a host
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          nodeSelector:
            cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice
            cloud.google.com/gke-tpu-topology: 4x4
          containers:
            - name: worker
              image: *image
              envFrom: *store
              resources:
                limits: {google.com/tpu: "4", cpu: "24", memory: 200Gi}
---
# Only the cluster's own pods and the operator get in. A port-forward is not subject to this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: civ-scaling-tpu
spec:
  podSelector:
    matchLabels: {ray.io/cluster: civ-scaling-tpu}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: civ-scaling-tpu}
    - from:
        - namespaceSelector:  # where the operator runs
            matchLabels: {kubernetes.io/metadata.name: ray-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports:
        - port: 8265
