apiVersion: v2
name: skerry
description: Processing orchestration after the SKA Science Data Processor. One release serves one namespace.
type: application
version: 0.1.0
appVersion: 0.1.0
