apiVersion: v2
name: a2a-gateway
description: A durable gateway for A2A agents
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
