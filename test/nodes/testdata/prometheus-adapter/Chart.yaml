apiVersion: v2
name: prometheus-adapter
description: A stand-in that takes the values of prometheus-adapter's chart, and runs Bellows's adapter.
version: 1.0.0
