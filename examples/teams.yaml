# 256 GPUs and six teams: gangline manifests --teams examples/teams.yaml
pools:
  h100: {nodeLabels: {gpu_type: H100}}
  a100: {nodeLabels: {gpu_type: A100}}
priorities: {low: 10, normal: 100, urgent: 1000, serving: 2000}
defaults:
  priorities: [low, normal]
  perUser: {waiting: 20}
teams:
  pretraining:
    gpus: {h100: 96}
    groups: [pretraining]
    priorities: [low, normal, urgent]
  vision:
    gpus: {h100: 16, a100: 32}
    groups: [vision]
  speech:
    gpus: {a100: 32}
    groups: [speech]
  product:
    gpus: {h100: 16, a100: 32}
    groups: [product, on-call]
    protected: [serving]
  evaluation:
    gpus: {a100: 16}
    groups: [evaluation]
  students:
    gpus: {a100: 16}
    borrow: 8
    groups: [students]
    perUser: {gpus: 4, waiting: 5}
    maxRunTime: 12h
