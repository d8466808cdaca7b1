apiVersion: v2
name: gangline
description: One Kubernetes controller that queues, places and runs Ray and training jobs as gangs
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
