apiVersion: v2
name: pgflatline
description: Finds the PostgreSQL query that returns nothing while touching many pages.
type: application
version: 0.1.0
