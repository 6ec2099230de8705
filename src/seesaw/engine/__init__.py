"""Running methods: preparing their data, and running their steps here or on a cluster."""
