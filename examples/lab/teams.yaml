# Two teams share the 16 GPUs of nodes.yaml. docs/cluster/sharing.md uses them.
pools:
  a100: {nodeLabels: {gpu_type: A100}}
priorities: {normal: 100, urgent: 1000}
teams:
  vision: {gpus: {a100: 8}, groups: [vision]}
  speech: {gpus: {a100: 8}, groups: [speech]}
