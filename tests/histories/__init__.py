"""Random Dags and random histories on the real engine, judged by a model of what users expect.

The model (`dags`, `rules`, `story`) imports nothing of kubedag. It knows the manifests, the pods that ran, the rows
that were committed, and what people asked for.
"""
