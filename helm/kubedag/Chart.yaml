apiVersion: v2
name: kubedag
description: A Kubernetes-native workflow controller with Airflow's scheduling semantics
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0" # native sidecars
keywords: [workflow, dag, scheduler, airflow]
