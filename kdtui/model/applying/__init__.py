"""The pure rules of an apply: what is sent, in which order, who owns which field, and what a refusal means."""
