apiVersion: v2
name: shop
version: 1.0.0
description: The chart of the manual's examples.
