"""kubedag: Airflow's scheduling semantics in the shape of a Kubernetes operator."""
