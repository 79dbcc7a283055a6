apiVersion: v2
name: stream-rating
description: Skill ratings computed live from Kafka
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
