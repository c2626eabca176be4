apiVersion: v2
name: kagenti-webhook
description: A stand-in with the objects and defaults by which a release of version 0.2.0 is recognised
version: 0.2.0
