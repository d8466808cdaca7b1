# A driver collects a number from each of two workers. One worker fails on the first try, so all start again:
#
#   gangline run examples/job-set.yaml
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: collect
spec:
  coordinator: {replicatedJob: driver}
  failurePolicy: {maxRestarts: 1}
  replicatedJobs:
    - name: driver
      template:
        spec:
          completions: 1
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: driver
                  image: python:3.12
                  command: [python, -c]
                  args:
                    - |
                      import socket
                      server = socket.create_server(("", 7000))
                      numbers = [int(server.accept()[0].makefile().read()) for _ in range(2)]
                      print("the workers' numbers sum to", sum(numbers))
    - name: workers
      template:
        spec:
          parallelism: 2
          completions: 2
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: worker
                  image: python:3.12
                  env:
                    - name: DRIVER
                      valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/coordinator']"}}
                    - name: RESTARTS
                      valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/restart-attempt']"}}
                  command: [python, -c]
                  args:
                    - |
                      import os, socket, time
                      index = int(os.environ["JOB_COMPLETION_INDEX"])
                      if (os.environ["RESTARTS"], index) == ("0", 1):
                          raise RuntimeError("worker 1 fails once")
                      while True:
                          try:
                              driver = socket.create_connection((os.environ["DRIVER"], 7000))
                              break
                          except OSError:
                              time.sleep(0.5)
                      driver.sendall(str(index + 1).encode())
