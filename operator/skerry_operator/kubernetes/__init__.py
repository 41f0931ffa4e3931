"""The operator on Kubernetes: the resource, the nodes, leadership and start-up."""
