"""The gateway: jobs, access, and the order of stages."""
