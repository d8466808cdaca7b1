# A JobSet in two stages: it downloads on one CPU, and only then asks for the GPUs on which it trains.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: steps}
spec:
  replicatedJobs:
    - name: download
      template:
        spec:
          template:
            spec:
              containers:
                - {name: main, image: "python:3.12", command: [sleep, 1h], resources: {limits: {cpu: 1}}}
    - name: train
      dependsOn: [{name: download, status: Complete}]
      template:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              containers:
                - {name: main, image: "python:3.12", command: [sleep, 1h], resources: {limits: {nvidia.com/gpu: 8}}}
