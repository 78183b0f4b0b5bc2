name: graphile-worker
versions: [0.16.6, 0.18.0]
tables:
  - name: ^_private_jobs$
    columns: {id: integer, job_queue_id: integer, task_id: integer, payload: json, priority: integer, run_at: time,
      attempts: integer, max_attempts: integer, locked_at: time, is_available: bool}
    waiting: is_available = true
    # A job that has used up its attempts stays, and is not available.
    finished: deleted
    due: run_at
    lanes: [task_id]
    backlogs: [future, other_lane, due]
