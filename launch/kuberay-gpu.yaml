# KubeRay 1.5.1 or newer, with GPUs. Build the image with launch/Dockerfile, name it below, and then:
#   kubectl apply -f launch/kuberay-gpu.yaml
#   export RAY_AUTH_TOKEN=$(kubectl get secret civ-scaling-gpu --template '{{.data.auth_token}}' | base64 -d)
#   kubectl port-forward service/civ-scaling-gpu-head-svc 8265
#   scaling submit my-study.toml --device gpu --out s3://bucket/my-study
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: civ-scaling-gpu
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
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
            image: &image registry.example/civ-scaling:cuda
            envFrom: &store
              - secretRef:  # AWS_ACCESS_KEY_ID and the like, unless the pods have an identity
                  name: civ-scaling-store
                  optional: true
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 1
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              envFrom: *store
              resources:
                limits: {nvidia.com/gpu: "1", cpu: "8", memory: 48Gi}
---
# Only the cluster's own pods and the operator get in. A port-forward is not subject to this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: civ-scaling-gpu
spec:
  podSelector:
    matchLabels: {ray.io/cluster: civ-scaling-gpu}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: civ-scaling-gpu}
    - from:
        - namespaceSelector:  # where the operator runs
            matchLabels: {kubernetes.io/metadata.name: ray-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports:
        - port: 8265
