"""The kinds of Kubernetes itself, whose pods its own controllers make."""
