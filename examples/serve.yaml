# A Ray Serve application, on a cluster that grows to three workers under load.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: examples.greeter:app
        deployments:
          - name: Greeter
            user_config: {greeting: Hello}
            autoscaling_config: {min_replicas: 1, max_replicas: 3}
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              resources:
                limits: {cpu: "1", memory: 4Gi}
    workerGroupSpecs:
      - groupName: workers
        minReplicas: 1
        maxReplicas: 3
        template:
          spec:
            containers:
              - name: ray-worker
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: "1", memory: 4Gi}
